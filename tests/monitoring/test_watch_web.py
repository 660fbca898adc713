import json
from http.client import HTTPConnection

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from lmsdet.monitoring.config import make_config

NAME = '<img src=x onerror="document.title=1"> gate'
TOKEN = "0123456789abcdef"


@pytest.fixture
def site(lb, webcam, follow, tmp_path):
    """Starts a watcher that serves, and gives its port once it is in alarm."""

    def site(**settings):
        cameras = {NAME: {"source": webcam.url, "zones": {"<b>yard</b>": ".5,0, 1,0, 1,1, .5,1"}}}
        (tmp_path / "site.yaml").write_text(json.dumps({"cameras": cameras, "events": "events.jsonl"}))
        port = lb.free_port()
        watcher = follow(config=tmp_path / "site.yaml", serve=port, **settings)
        lb.until(lambda: "enter" in [event["type"] for event in watcher.events])
        return port

    return site


def ask(port, path, method="GET", **headers):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_health_and_metrics_follow_the_camera(lb, site, webcam):
    port = site()
    assert json.loads(ask(port, "/health").body)["cameras"] == {NAME: "ok"}
    families = {each.name: each.samples for each in text_string_to_metric_families(ask(port, "/metrics").body.decode())}
    (objects,) = families["lmsdet_objects"]
    assert (objects.labels["camera"], objects.value) == (NAME, 1)
    webcam.shows = None
    lb.until(lambda: ask(port, "/health").status == 503)


def test_only_an_event_s_own_files_are_served_and_nothing_is_changed(site, tmp_path):
    port = site()
    state = ask(port, "/state").body
    (event,) = json.loads(state)["events"]
    assert str(tmp_path).encode() not in state
    assert ask(port, f"/events/{event['id']}/snapshot").body == next(tmp_path.glob("snapshots/*")).read_bytes()
    assert {ask(port, path).status for path in (f"/events/{event['id']}/camera", "/cameras/7/frame.jpg")} == {404}
    assert ask(port, "/state", "POST").status == 405
    assert ask(port, "/state", Host="elsewhere.example").status == 403


def test_a_token_guards_every_route(site):
    port = site(token=TOKEN)
    for path in ("/", "/state", "/health", "/metrics", "/cameras/0/frame.jpg", "/page.js"):
        assert ask(port, path).status == ask(port, f"{path}?token=wrong").status == 401
        assert ask(port, path, Authorization=f"Bearer {TOKEN}").status == 200
    cookie = ask(port, f"/?token={TOKEN}").getheader("set-cookie").partition(";")[0]
    assert ask(port, "/state", Cookie=cookie).status == 200


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_in_a_browser(lb, needs, site, width):
    from playwright.sync_api import expect, sync_playwright

    needs("chromium")
    port, errors = site(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=lb.find("chromium")).new_page()
        page.on("pageerror", errors.append)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator(".name")).to_have_text(NAME)
        expect(page.locator(".places .bad")).to_have_text("<b>yard</b>: 1 person")
        expect(page.locator("#events strong")).to_have_text("person entered <b>yard</b>")
        expect(page.locator(".frame img")).to_have_js_property("naturalWidth", 160)
        area, corners = page.locator("svg").bounding_box(), [(0.25, 0.5), (0.75, 0.5), (0.5, 0.9)]
        for x, y in corners:
            page.mouse.click(area["x"] + x * area["width"], area["y"] + y * area["height"])
        page.get_by_role("button", name="Copy").click()
        expect(page.locator(".copy")).to_have_text("Copied")
        camera = make_config("a.mp4", **yaml.safe_load(page.locator("pre").inner_text())).cameras["a.mp4"]
        assert list(camera.zones["new zone"].points) == [pytest.approx(corner, abs=0.01) for corner in corners]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.title() == "lmsdet watch" and not errors
