import numpy as np
import pytest
from PIL import Image

from lmsdet import LmsdetError, read_dataset
from lmsdet.data.formats.common import collector, text

CAT = ("cat", 11, 21, 60, 80)
CAT_READ = ("cat", 10, 20, 60, 80)
PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"


def stems(dataset):
    return {split: sorted(sample.path.stem for sample in samples) for split, samples in dataset.splits.items()}


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("a.jpg", "a.xml"),
        ("JPEGImages/a.jpg", "Annotations/a.xml"),
        ("my shots [1]/a.JPG", "marked (é)/A.XML"),
        ("shots/a.png", "shots/xml/a.xml"),
        ("a.jpg", "a.jpg.xml"),
    ],
)
def test_layouts(tmp_path, put, xml, boxes, image, label):
    put(image)
    put(label, xml(CAT))
    for litter in ("._a.xml", "._a.jpg", "Thumbs.db", "__MACOSX/a.xml"):
        put(litter, b"\0\5")
    data = read_dataset(tmp_path)
    assert (boxes(data), data.problems) == ({"a": [CAT_READ]}, ())


def test_a_list_gives_its_own_images(tmp_path, put, xml):
    for name in "abcd":
        put(f"JPEGImages/{name}.jpg"), put(f"Annotations/{name}.xml", xml(CAT))
    train, val = put("ImageSets/Main/train.txt", "a\r\n\r\nb\r\n"), put("ImageSets/Main/val.txt", "c\n")
    data = read_dataset(train, train, val)
    assert (stems(data), data.problems) == ({"train": ["a", "a", "b", "b"], "val": ["c"]}, ())
    assert stems(read_dataset(put("ImageSets/Main/Test.TXT", "d"))) == {"test": ["d"]}
    for content, cause in (("e", "no image 'e'"), ("", "lists no image")):
        with pytest.raises(LmsdetError, match=cause):
            read_dataset(put("ImageSets/Main/val.txt", content))


def test_spellings_of_one_box(tmp_path, put, xml, boxes):
    spellings = {
        "floats": xml(("cat", "11.0", "2.1e1", " 60 ", "80,0")),
        "no_size": xml(CAT, size=(0, 0)),
        "blank_size": xml(CAT, size=("", "")),
        "part": xml(CAT, extra=PART),
        "padded": "\n" + xml((" cat\n", *CAT[1:])),
        "capitals": xml(CAT).upper().replace("CAT", "cat"),
        "namespace": xml(CAT).replace("<annotation>", '<annotation xmlns="urn:voc">'),
    }
    for name, content in spellings.items():
        put(f"{name}.jpg")
        put(f"{name}.xml", content)
    data = read_dataset(tmp_path)
    assert (boxes(data), data.problems) == ({name: [CAT_READ] for name in spellings}, ())


@pytest.mark.parametrize(
    ("encoding", "name"), [("utf-16", "猫"), ("gbk", "猫"), ("shift_jis", "猫"), ("iso-8859-1", "bébé")]
)
def test_declared_encodings(tmp_path, put, xml, encoding, name):
    put("a.jpg")
    put("a.xml", f'<?xml version="1.0" encoding="{encoding}"?>{xml((name, *CAT[1:]))}'.encode(encoding))
    assert read_dataset(tmp_path).classes == (name,)


def test_a_zero_corner_shows_that_a_file_counts_from_zero(tmp_path, put, xml, boxes):
    put("a.jpg")
    put("a.xml", xml(("cat", 0, 20, 60, 80), CAT_READ))
    assert boxes(read_dataset(tmp_path)) == {"a": [("cat", 0, 20, 60, 80), CAT_READ]}


def test_empty_and_difficult_images_stay(tmp_path, put, xml):
    put("empty.jpg"), put("empty.xml", xml())
    put("hard.jpg"), put("hard.xml", xml(CAT, extra="<difficult>1</difficult>"))
    found = {sample.path.stem: (sample.boxes.shape, sample.difficult.tolist()) for sample in read_dataset(tmp_path)}
    assert found == {"empty": ((0, 4), []), "hard": ((1, 4), [True])}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"train": "a\nb 2", "val": "c", "trainval": "a\nb 2\nc", "test": "d"}, [["a", "b 2"], ["c"], ["d"]]),
        ({"trainval": "a\r\nb 2\r\n\r\nc", "val": "\ufeffc", "test": "d.jpg"}, [["a", "b 2"], ["c"], ["d"]]),
        ({"cat_train": "a  1\nb 2 -1", "train_val": "c 0", "cat_test": "d 1"}, [["a", "b 2"], ["c"], ["d"]]),
    ],
)
def test_devkit_lists(tmp_path, put, xml, lists, expected):
    for stem in ("a", "b 2", "c", "d", "unlisted"):
        put(f"VOC2007/JPEGImages/{stem}.jpg"), put(f"VOC2007/Annotations/{stem}.xml", xml(CAT))
    put("VOC2007/SegmentationClass/a.png"), put("VOC2007/ImageSets/Layout/test.txt", "a")
    for name, content in lists.items():
        put(f"VOC2007/ImageSets/Main/{name}.txt", content)
    data = read_dataset(tmp_path)
    assert stems(data) == dict(zip(("train", "val", "test"), expected, strict=True))
    assert [problem.path.name for problem in data.problems] == ["unlisted.jpg"]


def test_a_label_never_takes_an_image_of_another_split(tmp_path, put, xml):
    put("train/images/1.jpg"), put("train/labels/1.xml", xml(CAT)), put("train/labels/2.xml", xml(CAT))
    put("valid/images/1.jpg"), put("valid/labels/1.xml", xml()), put("valid/images/2.jpg")
    data = read_dataset(tmp_path)
    assert [len(sample.boxes) for sample in data] == [1, 0]
    assert [problem.path.name for problem in data.problems] == ["2.xml", "2.jpg"]


def test_linked_folders_and_a_loop(tmp_path, put, xml, boxes):
    put("disk/a.jpg"), put("set/Annotations/a.xml", xml(CAT))
    (tmp_path / "set/JPEGImages").symlink_to(tmp_path / "disk")
    (tmp_path / "set/again").symlink_to(tmp_path / "set")
    assert boxes(read_dataset(tmp_path / "set")) == {"a": [CAT_READ]}


def test_what_cannot_be_used_is_named_and_the_rest_is_read(tmp_path, put, xml, boxes, caplog):
    put("a.jpg"), put("a.xml", xml(CAT, ("cat", 5, 5, 4, 5), ("cat", "nan", 1, 9, 9), ("cat", 300, 1, 400, 9)))
    put("cut.jpg"), put("cut.xml", xml(CAT)[:-20])
    put("junk.jpg", b"junk"), put("junk.xml", xml(CAT))
    put("lost.xml", xml(CAT))
    put("only_bad.jpg"), put("only_bad.xml", xml(("", 1, 1, 9, 9)))
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": [CAT_READ]}
    causes = {(problem.path.name, problem.line): problem.cause for problem in data.problems}
    expected = {
        ("a.xml", 3): "no area", ("a.xml", 4): "not a number", ("a.xml", 5): "200x100", ("cut.xml", 2): "well-formed",
        ("junk.jpg", None): "damaged", ("lost.xml", None): "no image", ("only_bad.xml", 2): "class name",
        ("only_bad.xml", None): "left out",
    }  # fmt: skip
    assert causes.keys() == expected.keys()
    assert all(words in causes[place] for place, words in expected.items())
    assert "a.xml:3" in caplog.text


def test_no_entity_is_expanded(tmp_path, put, xml):
    secret = put("outside.dat", "secret")
    put("a.jpg"), put("a.xml", f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]>' + xml(("&x;", *CAT[1:])))
    with pytest.raises(LmsdetError, match="entity &x;"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("limit", ["boxes", "bytes"])
def test_limits(tmp_path, put, xml, limit):
    put("a.jpg")
    path = put("a.xml", xml(*[CAT] * (collector.MAX_BOXES + 1 if limit == "boxes" else 1)))
    if limit == "bytes":
        with path.open("r+b") as file:
            file.truncate(text.MAX_LABEL_BYTES + 1)
    with pytest.raises(LmsdetError, match=r"a\.xml.*past the limit"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(("stated", "size"), [((200, 100), (200, 100)), ((100, 200), (100, 200)), ((0, 0), (100, 200))])
def test_the_labels_size_decides_on_exif_rotation(tmp_path, put, xml, boxes, stated, size):
    exif = Image.Exif()
    exif[0x0112] = 6
    put("a.jpg", exif=exif), put("a.xml", xml(CAT, size=stated))
    data = read_dataset(tmp_path)
    (sample,) = data
    assert (sample.size, sample.read().pixels.shape[1::-1], boxes(data)) == (size, size, {"a": [CAT_READ]})


def test_an_image_that_was_shrunk_after_labelling(tmp_path, put, xml, boxes):
    put("a.jpg"), put("a.xml", xml(("cat", 21, 41, 120, 160), size=(400, 200)))
    put("b.jpg"), put("b.xml", xml(("cat", 21, 41, 120, 360), size=(400, 400)))
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": [CAT_READ]}
    assert ["scaled" in data.problems[0].cause, "don't fit" in data.problems[1].cause] == [True, True]


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "PNG"), ("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("I;16", "PNG"), ("RGB", "BMP")]
)
def test_any_kind_of_image_under_any_suffix(tmp_path, put, xml, mode, format):
    grey = Image.new("RGB", (200, 100), (102, 102, 102))
    image = Image.fromarray(np.full((100, 200), 102 * 257, np.uint16)) if mode == "I;16" else grey.convert(mode)
    image.save(tmp_path / "a.jpg", format)
    put("a.xml", xml(CAT))
    (sample,) = read_dataset(tmp_path)
    np.testing.assert_allclose(sample.read().pixels, np.asarray(grey), atol=2)
