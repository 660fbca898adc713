"""What Frigate needs beside the model: a label map and settings."""

from pathlib import Path

import yaml

from lmsdet.core.spec import ModelSpec
from lmsdet.exporters.stock_op import label_lines

FLOOR = 0.4  # Frigate's CPU detector reads no score below this


def label_map(spec: ModelSpec) -> str:
    """Numbered lines, since Frigate would take a name that starts with a number for its index."""
    return "".join(f"{index} {name}\n" for index, name in enumerate(label_lines(spec)))


def settings(spec: ModelSpec, path: Path, best_score: float | None) -> str:
    """YAML for Frigate's config. `best_score` is the threshold with the best measured F1."""
    names, threshold = label_lines(spec), max(best_score or 0, FLOOR)
    model = {
        "path": f"/config/{path.name}", "labelmap_path": f"/config/{path.with_suffix('.txt').name}",
        "model_type": "ssd", "width": spec.size[0], "height": spec.size[1],
        "input_tensor": "nhwc", "input_pixel_format": "rgb",
    }  # fmt: skip
    filters = {name: {"min_score": FLOOR, "threshold": threshold} for name in names}
    config = yaml.safe_dump(
        {"model": model, "objects": {"track": names, "filters": filters}},
        sort_keys=False, default_flow_style=None, allow_unicode=True, width=110,
    )  # fmt: skip
    measured = f"Its best F1 is at a score of {best_score:g}" if best_score else "No threshold could be measured"
    return f"# Copy both files to Frigate's /config. {measured}; Frigate reads none under {FLOOR}.\n{config}"
