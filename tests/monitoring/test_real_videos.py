import struct
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from lmsdet.video.addresses import parse_source
from lmsdet.video.reader import Video

PIXELS = cv2.resize(np.random.default_rng(0).integers(40, 200, (3, 4, 3), np.uint8), (64, 48))


def write(path, stamps=range(3), planes=None, **settings):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 10, {"crf": "8"}, width=64, height=48)
        for key, value in settings.items():
            setattr(stream.codec_context, key, value)
        for stamp in stamps:
            frame = av.VideoFrame.from_ndarray(*((PIXELS,) if planes is None else (planes, "yuv444p")))
            frame.pts = stamp
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def frames(path):
    return list(Video(parse_source(path)).frames())


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_b_frames_keep_their_times(tmp_path, name):
    times = [frame.time for frame in frames(write(tmp_path / name, range(40), max_b_frames=3))]
    assert times == pytest.approx([number / 10 for number in range(40)], abs=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_is_not_cut_short(tmp_path, caplog, name):
    stamps = [0, 1, 2, 30, 31, 90, 150]
    assert [frame.time for frame in frames(write(tmp_path / name, stamps))] == pytest.approx(np.divide(stamps, 10))
    assert "cut short" not in caplog.text


def test_pixels_that_are_not_square(tmp_path):
    frame = frames(write(tmp_path / "a.mp4", sample_aspect_ratio=Fraction(3, 2)))[0]
    assert frame.size == frame.pixels.shape[1::-1] == (96, 48)


@pytest.mark.parametrize("matrix", [(-1, 0, 0, 1), (1, 0, 0, -1), (-1, 0, 0, -1), (0, 1, -1, 0), (0, -1, 1, 0),
                                    (0, 1, 1, 0), (0, -1, -1, 0)])  # fmt: skip
def test_each_turn_and_mirror_is_as_ffmpeg_shows_it(tmp_path, needs, matrix):
    needs("ffmpeg")
    content, (a, b, c, d) = write(tmp_path / "a.mp4").read_bytes(), (value << 16 for value in matrix)
    start = content.index(b"tkhd") + 44
    (tmp_path / "a.mp4").write_bytes(content[:start] + struct.pack(">5i", a, b, 0, c, d) + content[start + 20 :])
    subprocess.run(
        ["ffmpeg", "-v", "quiet", "-i", tmp_path / "a.mp4", "-frames:v", "1", tmp_path / "a.png"], check=True
    )
    expected = cv2.imread(tmp_path / "a.png", cv2.IMREAD_COLOR_RGB).astype(int)
    assert abs(frames(tmp_path / "a.mp4")[0].pixels - expected).mean() < 3


@pytest.mark.parametrize(("matrix", "expected"), [(8, (179, 94, 99)), (10, (175, 97, 74))])
def test_colour_matrices_that_ffmpeg_s_scaler_lacks(tmp_path, matrix, expected):
    """By hand, from limited-range planes of 116, 108 and 163: YCgCo's sums, and BT.2020's."""
    planes = np.uint8([116, 108, 163]).reshape(3, 1, 1).repeat(48, 1).repeat(64, 2)
    frame = frames(write(tmp_path / "a.mp4", planes=planes, pix_fmt="yuv444p", colorspace=matrix))[0]
    np.testing.assert_allclose(frame.pixels[20, 20], expected, atol=4)
