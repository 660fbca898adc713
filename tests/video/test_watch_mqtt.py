import subprocess
import sys
from contextlib import closing

import pytest

import lmsdet
from lmsdet.video import mqtt


@pytest.fixture
def broker(lb, needs, tmp_path, stack):
    needs("mosquitto")
    return stack.enter_context(lb.broker(tmp_path))


@pytest.fixture
def subscriber(lb, broker, stack):
    return stack.enter_context(closing(lb.Subscriber(broker.port, "site/north")))


def test_a_subscriber_gets_a_files_events_between_online_and_offline(lb, broker, subscriber, visit):
    events = list(lmsdet.watch(visit, lb.by_colour, mqtt=f"{broker.url}/site/north"))
    lb.until(lambda: subscriber.statuses == ["online", "offline"])
    assert len(events) == 2 and subscriber.events == events


def test_events_wait_through_outages_and_arrive_in_order(lb, broker, subscriber, caplog):
    events = [{"type": "start", "id": n} for n in range(120)]
    with closing(mqtt.Publisher(f"{broker.url}/site/north")) as publisher:
        for event in events:
            if event["id"] in (10, 70):
                broker.stop()
            publisher.write(event)
            if event["id"] in (59, 119):
                broker.start()
                lb.until(lambda event=event: event in subscriber.events)
    assert subscriber.events == events
    assert (caplog.text.count("is away"), caplog.text.count("is back")) == (2, 2)


def test_events_that_never_went_out_are_an_error(broker, monkeypatch):
    publisher = mqtt.Publisher(broker.url)
    monkeypatch.setattr(mqtt, "PATIENCE", 0.1)
    broker.stop()
    publisher.write({"type": "start"}), publisher.write({"type": "end"})
    with pytest.raises(lmsdet.LmsdetError, match="never got the last 2 events"):
        publisher.close()


def test_the_last_will_says_that_a_killed_watcher_is_offline(lb, broker, subscriber):
    program = f"from lmsdet.video.mqtt import Publisher; p = Publisher('{broker.url}/site/north'); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as process:
        lb.until(lambda: subscriber.statuses)
        process.kill()
    lb.until(lambda: len(subscriber.statuses) > 1)
    assert subscriber.statuses == ["online", "offline"]


def test_a_broker_that_refuses_fails_at_the_start_with_no_password(lb, needs, visit, tmp_path):
    needs("mosquitto")
    with lb.broker(tmp_path, anonymous=False) as broker:
        for port, cause in ((broker.port, "Not authorized"), (lb.free_port(), "Connection refused")):
            with pytest.raises(lmsdet.LmsdetError, match=f"^mqtt://127.0.0.1:{port} can't be used: {cause}. Check"):
                lmsdet.watch(visit, lb.by_colour, mqtt=f"mqtt://{lb.LOGIN}@127.0.0.1:{port}")
