import json
import shutil

import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import lmsdet
from lmsdet.cli import lmsdet as group
from lmsdet.core.images import SAMPLE

ZOO = ["driver-phone", "fused-ssd-pruned", "lms-dn", "lms-fast", "rail-intrusion"]


def invoke(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    for name in ("a/x.jpg", "b/x.JPG", "b/x.jfif"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE, tmp_path / "in" / name)
    (tmp_path / "in/._x.jpg").write_text("litter")
    return tmp_path / "in"


def test_a_bad_image_costs_only_its_own_result(folder, run_lmsdet):
    (folder / "a/bad.jpg").write_text("not an image")
    done = run_lmsdet("detect", folder, folder / "gone.jpg", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["image"] for line in lines] == [str(folder / name) for name in ("a/x.jpg", "b/x.JPG", "b/x.jfif")]
    assert lines[0]["detections"] == lmsdet.Detector()(SAMPLE).to_list() != []
    gone, bad = done.stderr.splitlines()  # and no runtime's start-up noise
    assert "bad.jpg is damaged" in bad and "gone.jpg does not exist" in gone and done.returncode == 1


def test_drawn_copies_never_clash_and_are_not_searched_again(folder):
    for _ in range(2):
        assert invoke("detect", folder, "--out", folder / "drawn").stdout.count("found") == 3
    drawn = sorted(str(path.relative_to(folder / "drawn")) for path in (folder / "drawn").rglob("*.*"))
    assert drawn == ["a/x.jpg", "b/x.JPG", "b/x.jfif"]


def test_images_are_never_drawn_over(folder):
    done = invoke("detect", folder, "--out", folder)
    assert done.exit_code == 1 and "would overwrite" in done.stderr
    assert (folder / "a/x.jpg").read_bytes() == SAMPLE.read_bytes()


def test_saved_labels_read_back_and_are_kept(folder):
    invoke("detect", folder / "a", "--save-labels", "voc")
    (sample,) = lmsdet.read_dataset(folder / "a")
    assert abs(sample.boxes - lmsdet.Detector()(SAMPLE).boxes).max() <= 1
    assert "has a label already" in invoke("detect", folder / "a", "--save-labels", "yolo").stderr


def test_an_empty_folder_and_an_unknown_model(tmp_path):
    empty, unknown = invoke("detect", tmp_path), invoke("detect", SAMPLE, "--model", "nope")
    assert empty.exit_code == unknown.exit_code == 1
    assert "holds no images" in empty.stderr
    assert unknown.stderr == f"Error: The zoo has no model 'nope'. It has: {', '.join(ZOO)}.\n"


def test_the_zoo_is_listed():
    assert [card["name"] for card in json.loads(invoke("zoo", "--json").stdout)] == ZOO
    assert "800x448" in invoke("zoo").stdout.splitlines()[-1]


@pytest.fixture
def clip(tmp_path):
    """Six frames at 5 a second, of which the middle two show the astronaut."""
    with av.open(tmp_path / "clip.avi", "w") as video:
        stream = video.add_stream("mjpeg", 5, width=512, height=512, pix_fmt="yuvj420p", bit_rate=10**7)
        for number in range(6):
            image = Image.open(SAMPLE) if number in (2, 3) else Image.new("RGB", (512, 512))
            video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode(None))
    return tmp_path / "clip.avi"


def test_a_video_gives_a_line_for_every_frame_and_an_annotated_copy(clip, tmp_path):
    for _ in range(2):
        done = invoke("detect", clip, "--classes", "person", "--limit", 1, "--json", "--out", tmp_path / "drawn")
        assert done.exit_code == 0
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["video"], line["frame"], line["time"]) for line in lines] == [(str(clip), n, n / 5) for n in range(6)]
    assert [len(line["detections"]) for line in lines] == [0, 0, 1, 1, 0, 0]
    with av.open(tmp_path / "drawn/clip.avi.mp4") as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([n / 5 for n in range(6)])
    x1, y1, x2, y2 = map(round, lines[2]["detections"][0]["box"])
    change = abs(frames[2].to_ndarray(format="rgb24").astype(int) - np.asarray(Image.open(SAMPLE)))
    assert change[y1:y2, x2 - 1].mean() > 5 * change[y1:y2, (x1 + x2) // 2].mean()


@pytest.mark.parametrize(("option", "name"), [("--out", "mine.mp4"), ("--coco", "mine.json")])
def test_a_file_of_the_user_s_is_not_replaced(clip, tmp_path, option, name):
    (tmp_path / name).write_text("precious")
    done = invoke("detect", clip if option == "--out" else SAMPLE, option, tmp_path / name)
    assert done.exit_code and done.stderr.count("did not write it") == 1
    assert (tmp_path / name).read_text() == "precious"


def test_stream_takes_a_video_a_folder_and_a_glob(clip, folder):
    detector = lmsdet.Detector()
    results = list(detector.stream(clip))
    assert [(found.frame, bool(found)) for found in results] == [(n, n in (2, 3)) for n in range(6)]
    assert results[2].to_list() == detector(results[2].image).to_list()
    assert [found.source for found in detector.stream(folder / "*/x.jpg")] == [str(folder / "a/x.jpg")]
    assert len(list(detector.stream(folder.parent))) == 6 + 3
    clip.write_text("no video")
    with pytest.raises(lmsdet.LmsdetError, match=r"clip\.avi can't be read"):
        next(detector.stream(clip))


def test_coco_json_reads_back_as_a_dataset(folder):
    for _ in range(2):
        assert invoke("detect", folder, "--coco", folder / "found.json").exit_code == 0
    dataset = lmsdet.read_dataset(folder)
    assert len(dataset) == 3 and not dataset.problems
    np.testing.assert_allclose(dataset[0].boxes, lmsdet.Detector()(SAMPLE).boxes, atol=0.02)


@pytest.mark.parametrize("address", ["rtsp:/user:secret@127.0.0.1/a", "rtsp//user:secret@127.0.0.1/a?b=c"])
def test_a_mistyped_address_shows_no_password(address):
    done = invoke("detect", address)
    assert done.exit_code == 1 and "does not exist" in done.stderr and "secret" not in done.stderr


def test_tracking_gives_ids_that_start_anew_in_each_video(clip, tmp_path):
    done = invoke("detect", clip, shutil.copy(clip, tmp_path / "again.avi"), "--track", "--classes", "person", "--json")
    ids = [[each["id"] for each in json.loads(line)["detections"]] for line in done.stdout.splitlines()]
    assert ids == [[], [], [1], [1], [], []] * 2
