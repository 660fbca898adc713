import json
import re
import subprocess
import sys
from contextlib import closing

import pytest

import lmsdet
from lmsdet.monitoring.sinks import mqtt
from lmsdet.monitoring.sinks.state import State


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
    assert len(events) == 4 and subscriber.events == events


def test_events_wait_through_outages_and_arrive_in_order(lb, broker, subscriber, caplog, tmp_path):
    events = [{"type": "start", "id": str(n)} for n in range(120)]
    with closing(mqtt.Publisher(f"{broker.url}/site/north", None, State(tmp_path / "state"))) as publisher:
        for event in events:
            if event["id"] in ("10", "70"):
                broker.stop()
            publisher.write(event)
            if event["id"] in ("59", "119"):
                broker.start()
                lb.until(lambda event=event: event in subscriber.events)
    assert subscriber.events == events
    assert caplog.text.count("is away") >= 1


def test_events_outlast_a_broker_that_is_down_at_the_start_and_a_kill(lb, broker, subscriber, visit, film, tmp_path):
    program = """
import runpy, sys, lmsdet
events = lmsdet.watch(sys.argv[2], runpy.run_path(sys.argv[1])["by_colour"], mqtt=sys.argv[3])
print(*(next(events)["id"] for _ in range(4)), flush=True)
input()
"""
    broker.stop()
    command = [sys.executable, "-c", program, lb.__file__, visit, f"{broker.url}/site/north"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        ids = process.stdout.readline().split()
        process.kill()
    broker.start()
    list(lmsdet.watch(film("..", "empty.mp4"), lb.by_colour, mqtt=f"{broker.url}/site/north"))
    lb.until(lambda: len(subscriber.events) >= 4)
    assert [event["id"] for event in subscriber.events] == ids


def test_the_last_will_says_that_a_killed_watcher_is_offline(lb, broker, subscriber, webcam):
    command = [sys.executable, "-m", "lmsdet", "watch", webcam.url, "--mqtt", f"{broker.url}/site/north"]
    with subprocess.Popen([*command, "--snapshot-mb", "0"]) as process:
        lb.until(lambda: subscriber.statuses)
        process.kill()
    lb.until(lambda: len(subscriber.statuses) > 1)
    assert subscriber.statuses == ["online", "offline"]


def test_a_broker_that_refuses_the_login_fails_at_the_start_with_no_password(lb, needs, visit, tmp_path):
    needs("mosquitto")
    with (
        lb.broker(tmp_path, anonymous=False) as broker,
        pytest.raises(lmsdet.LmsdetError, match=f"^{broker.url} can't be used: Not authorized. Check"),
    ):
        lmsdet.watch(visit, lb.by_colour, mqtt=f"mqtt://{lb.LOGIN}@127.0.0.1:{broker.port}")


def test_a_refused_topic_is_reported(lb, needs, visit, tmp_path, caplog, monkeypatch):
    needs("mosquitto")
    monkeypatch.setattr(mqtt, "PATIENCE", 0.5)
    (tmp_path / "acl").write_text("topic readwrite north/status\n")
    with lb.broker(tmp_path, more=f"acl_file {tmp_path}/acl") as broker:
        with pytest.raises(lmsdet.LmsdetError, match="refuses the topic south/status: Not authorized"):
            lmsdet.watch(visit, lb.by_colour, mqtt=f"{broker.url}/south")
        with pytest.raises(lmsdet.LmsdetError, match="never got the last 4 events"):
            list(lmsdet.watch(visit, lb.by_colour, mqtt=f"{broker.url}/north"))
    assert "refuses the topic north/events" in caplog.text


def test_a_broker_s_certificate_is_checked(lb, needs, visit, certificate, tmp_path):
    needs("mosquitto")
    with lb.broker(tmp_path, more=f"certfile {certificate}\nkeyfile {certificate.with_suffix('.key')}") as broker:
        address = f"mqtts://localhost:{broker.port}"
        with pytest.raises(lmsdet.LmsdetError, match="certificate is not trusted"):
            lmsdet.watch(visit, lb.by_colour, mqtt=address)
        assert len(list(lmsdet.watch(visit, lb.by_colour, mqtt=address, ca=certificate))) == 4


@pytest.mark.parametrize(("script", "state"), [("p" * 10, b"ON"), ("p" * 10 + "." * 20, b"OFF")])
def test_home_assistant_finds_each_zone_s_state_in_retained_messages(lb, broker, film, tmp_path, script, state):
    zones = {"Gate #1/+": "0,0, 1,0, 1,1, 0,1"}
    list(lmsdet.watch(film(script), lb.by_colour, zones=zones, mqtt=broker.url, home_assistant=True, folder=tmp_path))
    with closing(lb.Subscriber(broker.port)) as late:
        lb.until(lambda: len(late.others) == 5)
    ((topic, payload),) = [item for item in late.others.items() if item[0].startswith("homeassistant/")]
    assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic)
    entities = {entity["platform"]: entity for entity in json.loads(payload)["components"].values()}
    assert entities["binary_sensor"]["name"] == "Gate #1/+ person occupancy"
    assert late.others[entities["binary_sensor"]["state_topic"]] == state
    assert late.others[entities["sensor"]["state_topic"]] == b"0"
    assert late.others[entities["image"]["image_topic"]] == next(tmp_path.glob("snapshots/*")).read_bytes()
