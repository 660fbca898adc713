import pytest
from PIL import Image


@pytest.fixture
def put(tmp_path):
    """Writes a file under tmp_path: text, bytes, or with neither a 200x100 image unlike any other."""
    count = 0

    def put(name, content=None, size=(200, 100), **options):
        nonlocal count
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            count += 1
            Image.new("RGB", size, (count * 37 % 256, count * 11 % 256, 90)).save(path, **options)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return put


@pytest.fixture
def xml():
    """VOC XML for (name, xmin, ymin, xmax, ymax) objects, a line each from line 2."""

    def xml(*objects, size=(200, 100), extra=""):
        rows = [
            f"<object><name>{name}</name>{extra}<bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax>"
            f"<ymax>{d}</ymax></bndbox></object>\n"
            for name, a, b, c, d in objects
        ]
        head = f"<filename>stale.png</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        return f"<annotation>{head}\n{''.join(rows)}</annotation>"

    return xml


@pytest.fixture
def boxes():
    """A dataset as {image's stem: [(class, x1, y1, x2, y2), ...]}."""

    def boxes(dataset):
        return {
            sample.path.stem: [
                (dataset.classes[label], *(round(value, 2) for value in box))
                for label, box in zip(sample.labels, sample.boxes.tolist(), strict=True)
            ]
            for sample in dataset
        }

    return boxes
