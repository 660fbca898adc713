"""`prune`: rounds of L1 pruning on any model."""

import tempfile
from pathlib import Path
from typing import Any

from lmsdet.api.resolver import resolve
from lmsdet.core.errors import TrainingError
from lmsdet.core.files import StrPath
from lmsdet.core.writing import check_outputs
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.model import DetectionModel
from lmsdet.networks.forward import ON_TENSORFLOW
from lmsdet.pruning.report import Pruned
from lmsdet.pruning.rounds import PruningSettings, prune_in_rounds


def prune(
    model: Any, train_data: DatasetLike, val_data: DatasetLike, max_drop: float = PruningSettings.max_drop, *,
    ratio: float | None = None, max_rounds: int = PruningSettings.max_rounds, epochs: int = PruningSettings.epochs,
    minutes: float | None = None, batch_size: int | None = None, mixed_precision: bool | None = None,
    max_mib: float | None = None, max_ms: float | None = None, out: StrPath | None = None, verbose: int = 2,
) -> Pruned:  # fmt: skip
    """Prune and fine-tune in rounds, until validation mAP falls by more than `max_drop` or a budget is met.

    The result's `model` is the last within that drop; the model given is not changed. With `out`, a killed
    run resumes from that folder, which ends with `best.keras`, `rounds.json` and `rounds.png`.
    """
    plan = PruningSettings(max_drop, ratio, max_rounds, epochs, max_mib, max_ms, minutes, batch_size, mixed_precision)
    train_data, val_data = as_dataset(train_data, "train"), as_dataset(val_data, "val")
    if (max_mib or max_ms) and not ON_TENSORFLOW:
        raise TrainingError("A budget is measured on an int8 file, which needs KERAS_BACKEND=tensorflow.")

    def measure(candidate: DetectionModel) -> tuple[float | None, float | None]:
        if not ON_TENSORFLOW:
            return None, None
        from lmsdet.exporters.tflite import int8_cost

        return int8_cost(candidate)

    resolved = resolve(model)
    if out:
        resumed = Path(out, "rounds.json").exists()
        check_outputs([Path(out, "best.keras"), Path(out, "rounds.png")], lambda _: resumed, resolved.files)
    with tempfile.TemporaryDirectory() as scratch:
        result = prune_in_rounds(
            resolved.keras_model(), train_data, val_data, Path(out or scratch), plan, measure, verbose
        )
    if out:
        result.model.save(Path(out, "best.keras"))
        result.plot(Path(out, "rounds.png"))
    return result
