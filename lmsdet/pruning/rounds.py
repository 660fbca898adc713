"""Pruning in rounds, each fine-tuned, for as long as accuracy holds."""

import json
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lmsdet.core.claims import check_same_run, claiming
from lmsdet.core.errors import TrainingError
from lmsdet.core.writing import any_file, write_file
from lmsdet.data.dataset import Dataset
from lmsdet.model import DetectionModel, load_model
from lmsdet.networks.architectures import find_architecture
from lmsdet.pruning.cut import choose_kernels, rebuild
from lmsdet.pruning.reconstruction import measure_moments, reconstruct
from lmsdet.pruning.report import Pruned, Round
from lmsdet.pruning.schedule import has_schedule
from lmsdet.pruning.sensitivity import cheapest_cuts
from lmsdet.training.batches import Batches
from lmsdet.training.checkpoint import read_state
from lmsdet.training.recipe import Recipe
from lmsdet.training.run import CHECKPOINT, train
from lmsdet.training.validation import best_epoch, validate

SURVEY_BATCHES, SURVEY_BATCH = 12, 4  # small, as a pass holds every map
TRIAL_BATCHES = 3
FROZEN = 0.2  # times the length, first, with the backbone frozen
RETRY = 3  # times the length: what gentle tuning leaves must be learnt anew
GENTLE = 0.3  # of the usual rate: a reconstructed model has little to relearn, and the full rate shakes it

log = logging.getLogger("lmsdet")
Measure = Callable[[DetectionModel], tuple[float | None, float | None]]  # an int8 file's MiB and milliseconds


@dataclass(frozen=True)
class PruningSettings:
    max_drop: float = 0.01  # of validation mAP, from the unpruned model's
    ratio: float | None = None
    max_rounds: int = 6
    epochs: int = 5  # of each round with the backbone free
    max_mib: float | None = None  # budgets for the int8 file: pruning stops once all that are given are met
    max_ms: float | None = None
    minutes: float | None = None  # in place of `epochs`, for a dataset or a model whose epochs are long
    batch_size: int | None = None
    mixed_precision: bool | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.max_drop < 1:
            raise TrainingError(f"max_drop is {self.max_drop}. mAP runs from 0 to 1, so one point is 0.01.")
        if min(self.max_rounds, self.epochs) < 1:
            raise TrainingError("max_rounds and epochs must be 1 or more.")
        if not all(n is None or n > 0 for n in (self.minutes, self.batch_size)):
            raise TrainingError("minutes and batch_size must be above 0.")

    def length(self, times: float) -> dict[str, Any]:
        """As `train` takes it, of a stage that is `times` as long as the one with the backbone free."""
        return {"minutes": times * self.minutes} if self.minutes else {"epochs": math.ceil(times * self.epochs)}

    def met_by(self, row: Round) -> bool:
        budgets = [(limit, value) for limit, value in ((self.max_mib, row.mib), (self.max_ms, row.ms)) if limit]
        return bool(budgets) and all(value is not None and value <= limit for limit, value in budgets)


def prune_in_rounds(
    model: DetectionModel,
    train_data: Dataset,
    val_data: Dataset,
    folder: Path,
    plan: PruningSettings,
    measure: Measure,
    verbose: int,
) -> Pruned:
    """Keeps each round in `folder`, and goes on from what it finds there."""
    with claiming(folder):
        settings = {
            "model": model.fingerprint(),
            "pictures": len(train_data),
            "dataset": train_data.fingerprint() + val_data.fingerprint(),
            "ratio": plan.ratio,
            "epochs": plan.epochs,
            "minutes": plan.minutes,
        }
        known = _read_rounds(folder, settings)
        rounds: list[Round] = []

        def record(candidate: DetectionModel, val_map: float, epochs: float) -> None:
            if len(rounds) < len(known) and known[len(rounds)].epochs == epochs:
                mib, ms = known[len(rounds)].mib, known[len(rounds)].ms
            else:
                mib, ms = measure(candidate)
            accepted = not rounds or val_map >= rounds[0].val_map - plan.max_drop
            rounds.append(Round(len(rounds), val_map, candidate.count_params(), mib, ms, epochs, accepted))
            content = {"settings": settings, "rounds": list(map(asdict, rounds))}
            write_file(folder / "rounds.json", json.dumps(content, indent=1), any_file)
            log.info("Round %d: %.1f mAP with %d parameters.", len(rounds) - 1, 100 * val_map, rounds[-1].parameters)

        record(model, validate(model, val_data)["val_map"], 0)
        while not (reason := _reason_to_stop(rounds, plan)):
            home = folder / f"round{len(rounds)}"
            slim = _pruned(model, train_data, home, plan.ratio)
            if slim.spec.widths == model.spec.widths:
                reason = "no layer can lose more kernels"
                break
            goal = rounds[0].val_map - plan.max_drop
            slim, val_map, epochs = _recover(slim, train_data, val_data, home, plan, goal, verbose)
            record(slim, val_map, epochs)
            model = slim if rounds[-1].accepted else model
    return Pruned(model, rounds, reason)


def _read_rounds(folder: Path, settings: dict[str, object]) -> list[Round]:
    if not (folder / "rounds.json").exists():
        return []
    try:
        stored = json.loads((folder / "rounds.json").read_bytes())
        check_same_run(folder, stored["settings"], settings)
        return [Round(**row) for row in stored["rounds"]]
    except (ValueError, KeyError, TypeError) as error:
        raise TrainingError(
            f"{folder} holds a rounds.json that pruning did not write. Choose another folder."
        ) from error


def _reason_to_stop(rounds: list[Round], plan: PruningSettings) -> str:
    if not rounds[-1].accepted:
        return f"round {rounds[-1].round} lost more than {100 * plan.max_drop:g} of mAP, even with a second fine-tune"
    if plan.met_by(rounds[-1]):
        return "the budget is met"
    return "that was the last round allowed" if len(rounds) > plan.max_rounds else ""


def _pruned(model: DetectionModel, train_data: Dataset, folder: Path, ratio: float | None) -> DetectionModel:
    """A round's model, reconstructed. Of a round that has begun, only the shape: its checkpoint has the weights."""
    if (begun := folder / "frozen" / CHECKPOINT).exists():
        stored = read_state(begun)["settings"]
        return DetectionModel(replace(model.spec, widths=stored["widths"], pruning_round=stored["pruning_round"]))
    batches = Batches(model.spec, train_data, Recipe(batch_size=SURVEY_BATCH))
    images = [batches.make(step)[0] for step in range(SURVEY_BATCHES)]
    moments = measure_moments(model, images)
    if ratio is None and not has_schedule(model.spec):
        kept = cheapest_cuts(model, moments, np.concatenate(images[:TRIAL_BATCHES]))
    else:
        kept = choose_kernels(model, ratio)
    slim = rebuild(model, kept)
    reconstruct(slim, model, kept, moments)
    return slim


def _recover(
    model: DetectionModel,
    train_data: Dataset,
    val_data: Dataset,
    folder: Path,
    plan: PruningSettings,
    goal: float,
    verbose: int,
) -> tuple[DetectionModel, float, float]:
    """Fine-tune gently with the backbone frozen, then free; and once more at full rates if still short of `goal`."""
    table, seed = find_architecture(model.spec.architecture), model.spec.pruning_round
    gentle = Recipe(GENTLE * table.rate, table.backbone.rate, freeze="nothing", backbone_statistics=False, seed=seed)
    stages = {
        "frozen": (replace(gentle, freeze="backbone"), FROZEN),
        "free": (gentle, 1),
        "again": (Recipe(seed=seed + 1000), RETRY),
    }
    spent, val_map = 0.0, 0.0
    for name, (recipe, times) in stages.items():
        if name == "again" and val_map >= goal:
            break
        log.info("Round %s, %s:", folder.name.removeprefix("round"), name)
        recipe = replace(recipe, batch_size=plan.batch_size)
        if (folder / name / CHECKPOINT).exists():
            recipe = Recipe(seed=recipe.seed)  # the rest is as the stage began
        history = train(
            model, train_data, val_data, folder / name, recipe=recipe, mixed_precision=plan.mixed_precision,
            verbose=verbose, **plan.length(times),
        )  # fmt: skip
        model, val_map = load_model(folder / name / "best.keras"), best_epoch(history)["val_map"]
        spent += history[-1]["pictures"] / len(train_data) if plan.minutes else history[-1]["epoch"]
    return model, val_map, spent
