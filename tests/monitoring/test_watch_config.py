import traceback

import pytest

from lmsdet import LmsdetError
from lmsdet.monitoring.config import make_config
from lmsdet.video.addresses import redact

CLEAN = """\
model: models/night.tflite
events: log/events.jsonl
confirm: 0.5
cameras:
  no:
    source: gate.mp4
    classes: [person, dog]
    tile: true
    zones:
      01: [[0, 0.5], [1, 0.5], [1, 1]]
"""
TRIANGLE = ((0, 0.5), (1, 0.5), (1, 1))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **settings):
        (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
        return make_config(file=tmp_path / "site.yaml", **settings)

    return read


def test_paths_start_at_the_file_and_names_stay_text(read, tmp_path):
    config = read(CLEAN)
    assert (config.model, config.events) == (tmp_path / "models/night.tflite", tmp_path / "log/events.jsonl")
    assert config.cameras["no"].source.address == str(tmp_path / "gate.mp4")
    assert config.cameras["no"].zones["01"].points == TRIANGLE


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "  \r\n\r\n"), "utf-16"),
        (CLEAN.replace("cameras", "Cameras").replace("source", "SOURCE").replace("true", "Yes"), "utf-8"),
        (CLEAN.replace("[person, dog]", "person, dog") + "mqtt:\n", "utf-8"),
        (CLEAN.replace("[[0, 0.5], [1, 0.5], [1, 1]]", "(0, .5) (1, .5) (1, 1)"), "utf-8"),
        (CLEAN.replace("[[0, 0.5], [1, 0.5], [1, 1]]", "{points: [0, 0.5, 1, 0.5, 1, 1]}"), "utf-8"),
    ],
)
def test_a_config_as_people_save_it_reads_the_same(read, text, encoding):
    assert read(text, encoding) == read(CLEAN)


def test_arguments_replace_the_top_level(read):
    assert read(CLEAN, confirm=2, clear=None).given().items() >= {("confirm", 2)}
    assert read(CLEAN, confirm=None).confirm == 0.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("confirm: 0.5", "confirm: 0,5", "confirm: Input should be a valid number"),
        ("confirm: 0.5", "confirm: nan", "confirm: Input should be a finite number"),
        ("confirm", "confrim", "no setting 'confrim' here. Try: confirm"),
        ("confirm: 0.5", "confirm: 0.5\nConfirm: 1", "confirm is set twice"),
        ("cameras:", "cameras:\n  no: {source: b.mp4}", ":6: 'no' stands here a second time"),
        ("    source: gate.mp4\n", "", "cameras > no > source: This is missing"),
        ("[1, 1]]", "[640, 480]]", r"zones > 01 > points: The point \(640, 480\) is outside the frame"),
        (", [1, 1]]", "]", "3 to 200 corners"),
        ("[1, 1]]", "[0, 1], [1, 1]]", "crosses itself"),
        ("[1, 1]]", "[0.5, 0.5]]", "no area"),
        ("    tile", "\ttile", ":8: .*indent with spaces"),
        ("confirm: 0.5", "mqtt: mqtt://127.0.0.1/a/+", "topic"),
        (CLEAN, "", "Expected settings"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, old, new, message):
    with pytest.raises(LmsdetError, match=f"site.yaml.*{message}"):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("zones", [TRIANGLE, [TRIANGLE], [0, 0.5, 1, 0.5, 1, 1], "0,.5,1,.5,1,1", ["0,.5,1,.5,1,1"]])
def test_zones_need_no_names(zones):
    camera = make_config("a.mp4", zones=zones).cameras["a.mp4"]
    assert {name: zone.points for name, zone in camera.zones.items()} == {"zone1": TRIANGLE}


def test_a_number_is_a_camera():
    source = make_config(2).cameras["video2"].source
    assert (source.kind, source.address) == ("device", "/dev/video2")


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:hunter2@127.0.0.1:554/live",
        "rtsp://admin:hun@ter2@127.0.0.1/live",
        "rtsp://admin:hun/ter2@127.0.0.1/live",
        "rtsp://admin:12#hunter2@127.0.0.1/live",
        "rtsp://admin:[hunter2@127.0.0.1/live",
        "rtsp://127.0.0.1/user=admin_password=hunter2_channel=1",
        "http://127.0.0.1/video.cgi?pwd=hun@ter2",
        "rtps://admin:hunter2@127.0.0.1/live",
        "rtsp:/admin:hunter2@127.0.0.1/live",
        "admin:hun=ter2@127.0.0.1/live",
        "127.0.0.1/video.cgi?pwd=hunter2",
    ],
)
@pytest.mark.parametrize("form", ["a: {{source: '{}'}}", "a: {{source: '{}}}", "a: '{}'", "'{}': {{}}", "- '{}'"])
def test_a_password_is_in_no_message_whatever_the_mistake(read, address, form):
    try:
        said = repr(read("cameras:\n  " + form.format(address)))
    except LmsdetError as error:
        said = "".join(traceback.format_exception(error, limit=0))
    assert "hun" not in said and "ter2" not in said


def test_a_message_still_names_the_host():
    assert redact("rtsp://admin:hunter2@127.0.0.1:554/live?key=1") == "rtsp://127.0.0.1:554"


def test_yaml_s_merge_key(read):
    config = read("""
x-night: &night {confirm: 2, clear: 4}
cameras:
  a: &a {source: a.mp4, <<: *night, clear: 9}
  b: {<<: [*a], source: b.mp4}
""")
    assert [(each.source.name, each.confirm, each.clear) for each in config.cameras.values()] == [
        ("a.mp4", 2, 9), ("b.mp4", 2, 9),
    ]  # fmt: skip


@pytest.mark.parametrize("text", [
    "cameras: {a: {source: rtsp://admin:12,hunter2@127.0.0.1/live}}",
    "cameras: {a: {source: *hunter2}}",
    "cameras: {a: {source: a.mp4, model: 'rtsp://admin:hunter2@127.0.0.1/live'}}",
    "cameras: {a: {source: a.mp4, classes: ['rtsp://admin:hunter2@127.0.0.1/live']}}",
    "cameras: {'rtsp://admin:hunter2@127.0.0.1/live': {source: a.mp4}}",
    "token: hunter2\ncameras: {a: {source: a.mp4}}",
    "serve: 'admin:hunter2@127.0.0.1:80'\ncameras: {a: {source: a.mp4}}",
])  # fmt: skip
def test_a_password_in_the_wrong_place_is_refused_unquoted(read, text):
    with pytest.raises(LmsdetError) as caught:
        read(text)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))


@pytest.mark.parametrize(("settings", "message"), [
    ({"mqtt": "mqtt://127.0.0.1/depot#2"}, "topic"), ({"serve": "0.0.0.0:8080"}, "set a token"),
    ({"home_assistant": True}, "needs a broker"), ({"lines": "0,0,1,1,0,1"}, "two ends"),
    ({"score": {"person": 40}}, "less than or equal to 1"), ({"ca": __file__}, "no file of certificates"),
    ({"notify_on": "alarm"}, "Choose among"), ({"min_size": 0.5, "max_size": 0.1}, "below max_size"),
])  # fmt: skip
def test_a_wrong_setting_is_refused(settings, message):
    with pytest.raises(LmsdetError, match=message):
        make_config("a.mp4", **settings)
