import shutil

import pytest

from lmsdet import LmsdetError, read_dataset


@pytest.fixture
def two_sets(tmp_path, put, xml):
    put("one/a.jpg"), put("one/a.xml", xml(("dog", 1, 1, 10, 10), ("cat", 21, 21, 30, 30)))
    put("two/b.jpg"), put("two/b.txt", "0 0.5 0.5 1 1\n1 0.5 0.5 0.5 0.5"), put("two/classes.txt", "ant\ndog")
    return tmp_path / "one", tmp_path / "two"


def test_joining_matches_classes_by_name(two_sets, boxes):
    data = read_dataset(*two_sets)
    assert data.classes == ("cat", "dog", "ant")
    assert boxes(data)["b"] == [("ant", 0, 0, 200, 100), ("dog", 50, 25, 150, 75)]


def test_renaming_may_swap_and_picking_keeps_every_image(two_sets, boxes):
    data = read_dataset(*two_sets, rename={"cat": "dog", "dog": "cat"}, classes="dog")
    assert boxes(data) == {"a": [("dog", 20, 20, 30, 30)], "b": []}


def test_errors_list_what_there_is(two_sets, tmp_path):
    data = read_dataset(*two_sets)
    with pytest.raises(LmsdetError, match=r"no class 'cow'\. It has: cat, dog, ant"):
        data.pick(["cow"])
    with pytest.raises(LmsdetError, match=r"no split 'test'\. It has: train"):
        data["test"]
    with pytest.raises(LmsdetError, match="does not exist"):
        read_dataset(tmp_path / "three")


def test_the_cut_keeps_copies_together_and_survives_a_move(tmp_path, put, xml):
    for number in range(20):
        put(f"set/{number}_jpg.rf.a.png")
        shutil.copy(put(f"set/{number}_jpg.rf.b.png"), tmp_path / f"set/{number}_saved again.png")
    for image in list((tmp_path / "set").iterdir()):
        put(image.with_suffix(".xml"), xml(("cat", 1, 1, 9, 9)))

    def held(folder):
        return sorted(sample.path.name for sample in read_dataset(folder)["val"])

    before = held(tmp_path / "set")
    assert (len(before), len({name.partition("_")[0] for name in before})) == (9, 3)
    assert held((tmp_path / "set").rename(tmp_path / "moved")) == before


def test_leaks_are_dropped_from_the_later_split(tmp_path, put, xml):
    names = {"test": ["a.rf.3", "b.rf.2", "d"], "train": ["a.rf.1", "a.rf.4"], "val": ["a.rf.2", "b.rf.1", "c"]}
    for split, stems in names.items():
        for stem in stems:
            put(put(f"set/{split}/{stem}.png").with_suffix(".xml"), xml(("cat", 1, 1, 9, 9)))
    data = read_dataset(tmp_path / "set", drop_leaks=True)
    kept = {split: sorted(sample.path.stem for sample in samples) for split, samples in data.splits.items()}
    assert kept == {"train": ["a.rf.1", "a.rf.4"], "val": ["b.rf.1", "c"], "test": ["d"]}


def test_train_and_val_given_as_two_folders_are_not_cut_again(tmp_path, put, xml):
    for name in ("train/a", "train/b", "train/c", "val/d"):
        put(f"{name}.png"), put(f"{name}.xml", xml(("cat", 1, 1, 9, 9)))
    data = read_dataset(tmp_path / "train", tmp_path / "val")
    assert (len(data["train"]), len(data["val"])) == (3, 1)
