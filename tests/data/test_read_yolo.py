import pytest

from lmsdet import LmsdetError, read_dataset

ROWS = "1 0.25 0.5 0.5 0.2\n0 0.5 0.5 0.1 0.4\n"
READ = [("dog", 0, 40, 100, 60), ("cat", 90, 30, 110, 70)]
NAMES = "names: [cat, dog]\n"


@pytest.mark.parametrize(
    "rows",
    [
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        ROWS.replace(" ", "\t").strip(),
        ROWS.replace(" ", ",") + ",,,,\n",
        ROWS.replace(" ", ", "),
        ROWS.replace(" ", ";").replace(".", ","),
        ROWS.replace(".", ","),
        "\n# by hand\n" + ROWS.replace("\n", "  \n\n"),
        "1.0 -5e-7 0.4 0.5 0.4 0.3 0.6\n0 0.5 0.5 0.1 0.4",
    ],
)
def test_spellings_of_the_rows(tmp_path, put, boxes, rows):
    put("a.jpg"), put("a.txt", rows), put("classes.txt", "\ufeffcat\r\n\r\ndog \r\n")
    data = read_dataset(tmp_path)
    assert (boxes(data), data.classes, data.problems) == ({"a": READ}, ("cat", "dog"), ())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("class x y w h", "not a number"),
        ("2 0.5 0.5 0.1 0.1", "no class 2"),
        ("0 100 50 20 20", "pixels"),
        ("0 0.5 0.5 0.1", "has 3 numbers"),
        ("0 0.5 0.5 0.1 0.1 0.9 0.2 0.3", "has 7 numbers"),
        ("0 0.5 0.5 -0.1 0.1", "no area"),
        ("0 inf 0.5 0.1 0.1", "not a number"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, put, boxes, row, cause):
    put("a.jpg"), put("a.txt", f"\n{row}\n{ROWS}"), put("obj.names", "cat\ndog")
    data = read_dataset(tmp_path)
    (problem,) = data.problems
    assert (boxes(data), problem.line, cause in problem.cause) == ({"a": READ}, 2, True)


@pytest.mark.parametrize(
    "index",
    [
        "train: ../train/images\nval: ../valid/images\ntest:\nnc: 2\n" + NAMES,
        "path: /content/gone\ntrain: train/images\nval: [valid/images]\nnames: {1: dog, 0: cat}",
        "train: C:\\Users\\me\\set\\train\\images\nVal: /home/me/set/valid/images\n" + NAMES,
        "train: train.txt\nvalid: valid\n" + NAMES,
        NAMES,
    ],
)
@pytest.mark.parametrize("given", ["", "my set/pets.yml"])
def test_yaml_under_any_name_wherever_the_set_has_moved(tmp_path, put, boxes, index, given):
    for split, stem in [("train", "a"), ("valid", "b")]:
        put(f"my set/{split}/images/{stem}.jpg"), put(f"my set/{split}/labels/{stem}.txt", ROWS)
    put("my set/pets.yml", index), put("my set/hyp.yaml", "lr: 0.1"), put("my set/README.roboflow.txt", "Pets")
    if "train.txt" in index:
        put("my set/train.txt", "./train/images/a.jpg\n")
    data = read_dataset(tmp_path / given)
    assert (boxes(data["train"]), boxes(data["val"]), data.problems) == ({"a": READ}, {"b": READ}, ())


def test_missing_labels_and_splits_are_named(tmp_path, put, boxes):
    put("data.yaml", "train: images/train\nval: images/val\n" + NAMES)
    put("images/train/a.jpg"), put("labels/train/a.txt", ROWS), put("images/train/b.jpg"), put("test/c.jpg")
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": READ, "b": []}
    assert [problem.path.name for problem in data.problems] == ["data.yaml", "b.jpg", "test"]


def test_names_stay_words_and_no_code_runs(tmp_path, put):
    put("a.jpg"), put("a.txt", ROWS)
    put("data.yaml", f"names: [no, 007]\ndownload: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert (read_dataset(tmp_path).classes, (tmp_path / "ran").exists()) == (("no", "007"), False)


@pytest.mark.parametrize(
    ("index", "message"),
    [(NAMES + "nc: 3", "`nc` is not 2"), ("names: [cat\n", r"data\.yaml:2"), ("names: [[a]]", "must name the classes")],
)
def test_a_bad_yaml_stops_the_reading(tmp_path, put, index, message):
    put("a.jpg"), put("a.txt", ROWS), put("data.yaml", index)
    with pytest.raises(LmsdetError, match=message):
        read_dataset(tmp_path)


@pytest.mark.parametrize("given", ["", "obj.names", "obj.data"])
def test_darknet(tmp_path, put, boxes, given):
    for stem in ("train", "b"):
        put(f"obj/{stem}.jpg"), put(f"obj/{stem}.txt", ROWS)
    put("obj.names", "cat\ndog\n"), put("obj.data", "classes = 2")
    put("train.txt", "data/obj/train.jpg\n"), put("valid.txt", "data/obj/b.jpg\n")
    data = read_dataset(tmp_path / given)
    assert (boxes(data["train"]), boxes(data["val"]), data.problems) == ({"train": READ}, {"b": READ}, ())


def test_each_folder_follows_its_own_classes_file(tmp_path, put, boxes):
    put("monday/a.jpg"), put("monday/a.txt", ROWS), put("monday/classes.txt", "cat\ndog")
    put("tuesday/b.jpg"), put("tuesday/b.txt", "0 0.25 0.5 0.5 0.2"), put("tuesday/classes.txt", "dog\ncat")
    assert boxes(read_dataset(tmp_path)) == {"a": READ, "b": READ[:1]}


def test_without_names_classes_are_numbers(tmp_path, put):
    put("a.jpg"), put("a.txt", ROWS)
    data = read_dataset(tmp_path)
    assert (data.classes, "by number" in data.problems[0].cause) == (("0", "1"), True)
