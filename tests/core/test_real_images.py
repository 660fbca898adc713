import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

from lmsdet.core.images import SAMPLE, as_image, read_image

PHOTO = Image.open(SAMPLE).resize((96, 64))
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="{}"/></x:xmpmeta>'


@pytest.mark.parametrize("value", range(1, 9))
def test_every_orientation_in_exif_and_xmp_is_as_pillow_turns_it(tmp_path, value):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = value
    PHOTO.save(tmp_path / "exif.jpg", exif=exif), PHOTO.save(tmp_path / "xmp.jpg", xmp=XMP.format(value).encode())
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "exif.jpg"))
    for name in ("exif.jpg", "xmp.jpg"):
        pixels, size = read_image(tmp_path / name)
        assert size == expected.size and abs(pixels - np.asarray(expected, int)).mean() < 1


@pytest.mark.parametrize("name", ["a.avif", "a.heic", "a.gif", "a.jp2"])
def test_what_phones_and_the_web_save(tmp_path, name):
    pillow_heif.from_pillow(PHOTO).save(tmp_path / name) if name == "a.heic" else PHOTO.save(tmp_path / name)
    assert abs(read_image(tmp_path / name).pixels - np.asarray(PHOTO, int)).mean() < 10


@pytest.mark.parametrize(("name", "low", "high", "dtype"), [
    ("a.png", 0, 65535, np.uint16), ("a.png", 7000, 9000, np.uint16), ("a.tif", 0, 4095, np.uint16),
    ("a.tif", -20, 45, np.float32),
])  # fmt: skip
def test_deep_images_use_the_whole_range_by_path_and_through_pillow(tmp_path, name, low, high, dtype):
    Image.fromarray(np.tile(np.linspace(low, high, 256), (8, 1)).astype(dtype)).save(tmp_path / name)
    for source in (tmp_path / name, Image.open(tmp_path / name)):
        np.testing.assert_allclose(as_image(source).pixels[0, :, 1], np.arange(256), atol=1)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_end_marker(tmp_path, progressive):
    PHOTO.save(tmp_path / "whole.jpg", progressive=progressive)
    (tmp_path / "a.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-2])
    assert abs(read_image(tmp_path / "a.jpg").pixels - read_image(tmp_path / "whole.jpg").pixels.astype(int)).mean() < 1
