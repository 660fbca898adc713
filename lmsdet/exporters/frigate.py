"""What Frigate needs beside the model: a label map and settings."""

import math
from pathlib import Path

import yaml

from lmsdet.core.errors import ModelError
from lmsdet.core.sizes import STEP, Size, rounded_up
from lmsdet.core.spec import ModelSpec
from lmsdet.exporters.stock_op import label_lines
from lmsdet.runtime.litert import spec_of

FLOOR = 0.4  # Frigate's CPU detector reads no score below this
# Frigate takes these for attributes of another object, and never tracks them alone.
ATTRIBUTES = {"face": "person", "license_plate": "car"}


def square_size(spec: ModelSpec) -> Size:
    """Frigate feeds square crops, which another input would distort. This one has about as many pixels."""
    width, height = spec.size
    if width == height or not spec.resizable:
        return spec.size
    side = width + STEP * round((math.sqrt(width * height) - width) / STEP)
    return rounded_up((side, side), spec.size)


def labels(spec: ModelSpec) -> list[str]:
    """An attribute whose object the model does not know gets another name, or nothing would ever be reported."""
    names = label_lines(spec)
    return [f"{name}_object" if name in ATTRIBUTES and ATTRIBUTES[name] not in names else name for name in names]


def label_map(spec: ModelSpec) -> str:
    return _numbered(labels(spec))


def earlier_label_maps(path: Path) -> list[bytes]:
    """What may have been written beside the export that is at `path` now, if one is."""
    try:
        spec = spec_of(path.read_bytes())
    except OSError, ValueError, ModelError:
        return []
    return [_numbered(names).encode() for names in (labels(spec), label_lines(spec))]


def _numbered(names: list[str]) -> str:
    """Since Frigate would take a name that starts with a number for its index."""
    return "".join(f"{index} {name}\n" for index, name in enumerate(names))


def settings(spec: ModelSpec, path: Path, best_score: float | None) -> str:
    """YAML for Frigate's config. `best_score` is the threshold with the best measured F1."""
    names, threshold = labels(spec), max(best_score or 0, FLOOR)
    model = {
        "path": f"/config/{path.name}", "labelmap_path": f"/config/{path.with_suffix('.txt').name}",
        "model_type": "ssd", "width": spec.size[0], "height": spec.size[1],
        "input_tensor": "nhwc", "input_pixel_format": "rgb",
    }  # fmt: skip
    filters = {name: {"min_score": FLOOR, "threshold": threshold} for name in names}
    config = yaml.safe_dump(
        {"detectors": {"cpu1": {"type": "cpu"}}, "model": model, "objects": {"track": names, "filters": filters}},
        sort_keys=False, default_flow_style=None, allow_unicode=True, width=110,
    )  # fmt: skip
    measured = f"Its best F1 is at a score of {best_score:g}" if best_score else "No threshold could be measured"
    return f"# Copy both files to Frigate's /config. {measured}; Frigate reads none under {FLOOR}.\n{config}"
