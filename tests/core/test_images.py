import numpy as np
import pytest
from PIL import ExifTags, Image

from lmsdet import Detections, LmsdetError
from lmsdet.core import images
from lmsdet.core.decoding import read_header
from lmsdet.core.writing import any_file, replacing


def halves(width=64, height=32):
    """Bright on the left, dark on the right."""
    pixels = np.full((height, width, 3), 40, np.uint8)
    pixels[:, : width // 2] = 200
    return pixels


@pytest.mark.parametrize(("mode", "name"), [
    ("L", "a.jpg"), ("CMYK", "a.jpg"), ("P", "a.png"), ("RGBA", "a.png"), ("LA", "a.png"), ("RGB", "a.webp"),
    ("RGB", "a.bmp"), ("RGB", "a.tif"), ("RGB", "é [1] .PNG"),
])  # fmt: skip
def test_every_mode_reads_as_the_same_rgb(tmp_path, mode, name):
    Image.fromarray(halves()).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    pixels, size = images.read_image(tmp_path / name)
    assert size == (64, 32)
    np.testing.assert_allclose(pixels[16, [8, 56]], [[200] * 3, [40] * 3], atol=4)


def test_sixteen_bits_and_a_wrong_suffix(tmp_path):
    Image.fromarray(halves()[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.jpg", "PNG")
    np.testing.assert_array_equal(images.read_image(tmp_path / "a.jpg").pixels, halves())


def test_red_stays_red(tmp_path):
    Image.new("RGB", (64, 64), (250, 0, 0)).save(tmp_path / "a.jpg")
    for at_least in (None, (8, 8)):
        np.testing.assert_allclose(images.read_image(tmp_path / "a.jpg", at_least).pixels[0, 0], (250, 0, 0), atol=3)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_exif_turns_an_image_upright(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise, so the left goes to the top
    Image.fromarray(halves()).save(tmp_path / name, exif=exif)
    for source in (tmp_path / name, Image.open(tmp_path / name)):
        pixels, size = images.as_image(source)
        assert size == read_header(tmp_path / name).size() == (32, 64)
        assert pixels[8, 16, 0] > 150 > pixels[56, 16, 0]


def test_a_large_jpeg_is_decoded_small_but_keeps_its_size(tmp_path):
    Image.fromarray(halves(1000, 600)).save(tmp_path / "a.jpg")
    pixels, size = images.read_image(tmp_path / "a.jpg", at_least=(120, 120))
    assert (size, pixels.shape) == ((1000, 600), (150, 250, 3))


@pytest.mark.parametrize(("content", "cause"), [
    (None, "No such file"), (b"", "is empty"), (b"<html>", "not an image"),
    (images.SAMPLE.read_bytes()[:20000], "damaged"),
], ids=["missing", "empty", "text", "cut short"])  # fmt: skip
def test_a_bad_image_is_named_with_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(LmsdetError, match=f"a.jpg.*{cause}"):
        images.read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("side", [11_000, 20_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "a.pgm").write_bytes(f"P5 {side} {side} 255\n".encode())
    with pytest.raises(LmsdetError, match="120 megapixels"):
        images.read_image(tmp_path / "a.pgm")


@pytest.mark.parametrize(
    "array", [np.zeros((8, 8, 3)), np.zeros((2, 8, 8, 3), np.uint8), np.zeros((0, 8, 3), np.uint8), None]
)
def test_an_array_that_is_no_image_is_refused(array):
    with pytest.raises(LmsdetError, match="uint8 RGB"):
        images.as_image(array)


def test_a_failed_write_leaves_the_earlier_file_and_no_other(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a", any_file) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


def test_detections_are_masked_listed_and_drawn():
    boxes, image = np.float32([[4, 20, 30, 30], [40, 20, 60, 30]]), halves()
    found = Detections(boxes, np.float32([0.75, 0.5]), np.array([1, 0]), ("cat", "dog"), image)
    assert found[found.names == "cat"].to_list() == [{"name": "cat", "score": 0.5, "box": [40, 20, 60, 30]}]
    assert [name for name, _, _ in found] == ["dog", "cat"]
    assert len(found[0]) == 1 and len(found[found.scores > 0.9].names) == 0
    drawn = np.asarray(found.plot())
    assert (drawn[30, 10] != image[30, 10]).any() and (drawn[25, 10] == image[25, 10]).all()
    np.testing.assert_array_equal(image, halves())
