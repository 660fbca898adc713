"""CVAT's XML, TensorFlow's CSV, Create ML's JSON and LabelMe's."""

import json

import pytest

from lmsdet import LmsdetError, read_dataset

CAT, DOG = ("cat", 10, 20, 60, 80), ("big dog", 100, 10, 150, 90)
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
CSV = HEADER + "a.jpg,200,100,cat,10,20,60,80\na.jpg,200,100,big dog,100,10,150,90\n"


def test_cvat_s_shapes_subsets_and_label_order(tmp_path, put, boxes):
    put("images/Train/a.jpg"), put("images/Validation/a.jpg")
    shapes = """<tag label="night"/><box label="cat" xtl="10" ytl="20" xbr="60.0" ybr="80"/>
        <box label="cat" xtl="80" ytl="45" xbr="120" ybr="55" rotation="90"/>
        <polygon label="big dog" points="100,50;120,10;150,90"/><ellipse label="cat" cx="50" cy="50" rx="30" ry="10"/>
        <mask label="cat" rle="0, 20" left="3" top="4" width="5" height="4"/><points label="nose" points="5,5"/>"""
    labels = "<label><name>cat</name></label><label><name>night</name><type>tag</type></label>"
    put("annotations.xml", f"""<annotations><meta><project><labels>{labels}</labels></project></meta>
        <image name="a.jpg" subset="Train" width="200" height="100">{shapes}</image>
        <image name="a.jpg" subset="Validation" width="200" height="100"/></annotations>""")  # fmt: skip
    data = read_dataset(tmp_path)
    expected = [CAT, ("cat", 95, 30, 105, 70), DOG, ("cat", 20, 40, 80, 60), ("cat", 3, 4, 8, 8)]
    assert (boxes(data["train"]), boxes(data["val"])) == ({"a": expected}, {"a": []})
    assert data.classes == ("cat", "big dog") and [problem.line for problem in data.problems] == [5]


def test_cvat_s_tracks(tmp_path, put, boxes):
    for number in range(3):
        put(f"images/frame_{number:06}.PNG")
    box = 'xtl="10" ytl="20" xbr="60" ybr="80"'
    track = f'<box frame="1" outside="0" {box}/><box frame="2" outside="1" {box}/><box frame="7" outside="0" {box}/>'
    put("annotations.xml", f'<annotations><track id="0" label="cat">{track}</track></annotations>')
    data = read_dataset(tmp_path)
    assert boxes(data) == {"frame_000000": [], "frame_000001": [CAT], "frame_000002": []}
    assert "frame_000007" in data.problems[0].cause


@pytest.mark.parametrize("content", [
    CSV,
    "\ufeff" + CSV.replace("\n", "\r\n\r\n"),
    "sep=;\nMy boxes;;\n;;\n" + CSV.replace(",", ";").replace(";60", ";60,0"),
    CSV.replace(",", "\t"),
    CSV.replace(",", ", ").replace("big dog", '"big dog"'),
    CSV.replace(HEADER, "Image,Width,Height,Label,X Min,y_min,XMAX,y2\n"),
    CSV.replace("80\n", "80\n" + HEADER),
    "class,filename,xmin,ymin,xmax,ymax\ncat,a.jpg,.05,.2,.3,.8\nbig dog,a.jpg,.5,.1,.75,.9",
])  # fmt: skip
def test_csv_as_people_save_it(tmp_path, put, boxes, content):
    put("images/a.jpg"), put("test_labels.csv", content), put("results.csv", "epoch,loss\n1,0.5")
    data = read_dataset(tmp_path)
    assert (boxes(data["test"]), data.problems) == ({"a": [CAT, DOG]}, ())


def test_a_missing_csv_column_is_named(tmp_path, put):
    put("a.jpg"), put("labels.csv", "filename,class,xmin,ymin,xmax\na.jpg,cat,10,20,60\n")
    with pytest.raises(LmsdetError, match="has no column named ymax"):
        read_dataset(tmp_path)


def test_a_bad_csv_row_costs_only_itself(tmp_path, put, boxes):
    put("a.jpg"), put("b.jpg")
    put("labels.csv", CSV + "a.jpg,200,100,cat,10,20,6,5,80\nb.jpg,200,100,,,,,\ngone.jpg,200,100,cat,1,1,5,5\n")
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": [CAT, DOG], "b": []}
    assert [(problem.line, "gone.jpg" in problem.cause) for problem in data.problems] == [(4, False), (None, True)]


@pytest.mark.parametrize(("name", "keys"), [
    ("_annotations.createml.json", ("image", "annotations")), ("a.json", ("imageFilename", "annotation")),
])  # fmt: skip
def test_create_ml_gives_centres(tmp_path, put, boxes, name, keys):
    box = {"label": "cat", "coordinates": {"x": 35, "y": 50, "width": 50, "height": 60}}
    put("valid/a.jpg"), put(f"valid/{name}", json.dumps([dict(zip(keys, ("a.jpg", [box]), strict=True))]))
    data = read_dataset(tmp_path)
    assert (boxes(data["val"]), data.problems) == ({"a": [CAT]}, ())


def test_labelme_s_shapes_groups_and_special_names(tmp_path, put, boxes):
    shapes = [
        {"label": "cat", "shape_type": "rectangle", "points": [[60, 80], [10, 20]], "group_id": None},
        {"label": "big dog", "points": [[100, 50], [120, 10], [110, 60]], "group_id": 1},
        {"label": "big dog", "shape_type": "polygon", "points": [[130, 50], [150, 90], [140, 60]], "group_id": 1},
        {"label": "cat", "shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"label": "__ignore__", "shape_type": "rectangle", "points": [[0, 0], [9, 9]]},
        {"label": "rail", "shape_type": "line", "points": [[0, 0], [9, 9]]},
    ]
    put("a.jpg"), put("a.json", json.dumps({"shapes": shapes, "imageWidth": 200, "imageHeight": 100}))
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": [CAT, DOG, ("cat", 45, 45, 55, 55)]}
    assert data[0].regions.tolist() == [[0, 0, 9, 9]] and "a line outlines no object" in data.problems[0].cause


def test_an_entry_never_lands_on_a_namesake_in_another_split(tmp_path, put):
    put("val/a.jpg"), put("train/b.jpg"), put("train/_annotations.csv", CSV)
    with pytest.raises(LmsdetError, match="no such image"):
        read_dataset(tmp_path)
