"""Tests the papers' claims. The models of a comparison share one recipe, seed and number of epochs. It resumes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import uses
from tabulate import tabulate

import lmsdet
from lmsdet.cli.options import keras_progress, use_onednn
from lmsdet.data.splits import with_validation
from lmsdet.evaluation import score_detections
from lmsdet.evaluation.conditions import CONDITIONS, read_under
from lmsdet.evaluation.protocols.evaluation import Evaluation
from lmsdet.evaluation.protocols.ranking import Scores, bootstrap, mean
from lmsdet.evaluation.protocols.voc import score_voc

MOBILENETS = ("mobilenet-ssd", "mobilenetv2-ssd", "mobilenet-i-ssd", "mobilenetv2-ssdlite", "lms-dn")
PAPERS_RECIPE = lmsdet.Recipe(augmentation=lmsdet.Augmentation(patch=0.5))
HIGH_SCORE, TOLERATED = 0.55, 3.6  # the LMS-DN paper counts 82.6% at that threshold, down from 86.2%, as holding up
Results = Sequence[lmsdet.Detections]


class Claim(NamedTuple):
    """The model `better` beats `worse` by `points` of mAP, in the paper."""

    better: str
    worse: str
    points: float


def difference(data: lmsdet.Dataset, better: Results, worse: Results) -> tuple[float, float, float]:
    """Of VOC2007's mAP, in points, with its 95% interval. Both are scored on the same redraws of the images."""
    a, b = score_voc(Evaluation(data, better)), score_voc(Evaluation(data, worse))
    gap = Scores(a.ap - b.ap, {}, lambda weights: a.weighted(weights) - b.weighted(weights))
    low, high = bootstrap(gap, len(data))
    return 100 * mean(gap.ap), 100 * low, 100 * high


def change_in_share(after: np.ndarray, before: np.ndarray) -> tuple[float, float, float]:
    """Of the images that are right, in points, with its paired 95% interval.

    The redraws include one more image that changes each way, or a few images with no change would seem certain.
    """
    change = 100 * (after.astype(float) - before)
    drawn = np.append(change, (-100, 100))
    gap = Scores(np.array([change.mean()]), {}, lambda weights: np.array([weights @ drawn / len(drawn)]))
    return change.mean(), *bootstrap(gap, len(drawn))


def verdict(low: float, high: float, claimed: float) -> str:
    """Held where there is surely a gain. Failed where there may be none, and the paper's is ruled out."""
    return "held" if low > 0 else "failed" if high < claimed else "inconclusive"


def trained(start: Callable[[], Any], data: lmsdet.Dataset, out: Path, **settings: Any) -> Path:
    import keras

    keras.utils.set_random_seed(0)
    with keras_progress() as verbose:
        lmsdet.train(start(), data["train"], data["val"], out, verbose=verbose, **settings)
    return lmsdet.export(out / "best.keras", out / "best.tflite").path


def report(models: Mapping[str, Path], data: lmsdet.Dataset, claims: Sequence[Claim]) -> None:
    found, rows = {}, []
    for name, model in models.items():
        found[name] = uses.detections(model, data)
        voc, coco = (score_detections(data, found[name], protocol) for protocol in ("voc07", "coco"))
        small = coco.details["small"]
        rows.append([name, 100 * voc.map, None if small is None else 100 * small])
    click.echo(f"{len(data)} test images\n")
    click.echo(tabulate(rows, ["Model", "mAP", "COCO's AP on small objects"], "github", floatfmt=".1f") + "\n")
    rows = []
    for better, worse, claimed in claims:
        gap, low, high = difference(data, found[better], found[worse])
        measured = f"{gap:+.1f} ({low:+.1f} to {high:+.1f})"
        rows.append([f"{better} over {worse}", f"{claimed:+g}", measured, verdict(low, high, claimed)])
    click.echo(tabulate(rows, ["Claim", "The paper's", "Measured", "Verdict"], "github", disable_numparse=True))


def from_imagenet(names: Sequence[str], kitti: str, out: Path, claims: Sequence[Claim], **settings: Any) -> None:
    data = lmsdet.read_dataset(kitti)
    build = partial(lmsdet.zoo.build, classes=data.classes, objective="multibox")
    models = {name: trained(partial(build, name), data, out / name, **settings) for name in names}
    report(models, data["test"], claims)


@click.group(help=__doc__, context_settings={"show_default": True})
def main() -> None:
    use_onednn()


def comparison(epochs: int) -> Callable[[Callable[..., None]], click.Command]:
    def decorate(command: Callable[..., None]) -> click.Command:
        command = click.option("--epochs", default=epochs)(command)
        command = click.option("--out", default="runs/claims", type=Path)(command)
        return main.command()(click.argument("data")(command))

    return decorate


@comparison(epochs=12)
@click.option("--v1/--no-v1", default=True, help="Include mobilenet-ssd, which neither claim needs.")
def mobilenets(data: str, out: Path, epochs: int, v1: bool) -> None:
    """The five MobileNet detectors on KITTI, under the papers' loss."""
    claims = [Claim("mobilenet-i-ssd", "mobilenetv2-ssd", 1.3), Claim("lms-dn", "mobilenetv2-ssdlite", 2.6)]
    from_imagenet(MOBILENETS if v1 else MOBILENETS[1:], data, out, claims, epochs=epochs, recipe=PAPERS_RECIPE)


@comparison(epochs=1)
@click.option("--mixed-precision", is_flag=True, help="Train in bfloat16, which is faster where the processor has it.")
def fusion(data: str, out: Path, epochs: int, mixed_precision: bool) -> None:
    """fused-ssd against ssd300 on KITTI. The paper's figure is on VOC."""
    recipe = replace(PAPERS_RECIPE, batch_size=2)  # so few images must still make some hundreds of steps
    settings = {"epochs": epochs, "recipe": recipe, "mixed_precision": mixed_precision or None}
    from_imagenet(("ssd300", "fused-ssd"), data, out, [Claim("fused-ssd", "ssd300", 3.3)], **settings)


@comparison(epochs=3)
def railway(data: str, out: Path, epochs: int) -> None:
    """lms-fast as it is, and fine-tuned in colour and in grey.

    Validation is cut from the training images, so that the dataset's val images can join its few test images.
    """
    whole = lmsdet.read_dataset(data, classes=["person"], drop_leaks=True)
    taught = with_validation(lmsdet.Dataset(whole.classes, {"train": list(whole["train"])}))
    models = {"as it is": lmsdet.export("lms-fast", out / "as-it-is.tflite").path}
    for name, grey in {"colour": False, "grey": True}.items():
        start = partial(lmsdet.zoo.load, "lms-fast", whole.classes, greyscale=grey)
        models[name] = trained(start, taught, out / name, epochs=epochs)
    report(models, whole["val"] + whole["test"], [Claim("colour", "as it is", 35), Claim("colour", "grey", 4.2)])


@main.command()
@click.argument("data")
@click.option("--model", default="driver-phone")
def drivers(data: str, model: str) -> None:
    """Whether phone or none holds up at a high threshold, in other light, and with the phone partly hidden."""
    dataset = uses.read_drivers(data)
    score, plain = uses.phone_or_none(model, dataset)["score"], uses.right_at(model, dataset["test"])
    trials = {f"a threshold of {HIGH_SCORE}": plain[HIGH_SCORE]}
    trials |= {name: uses.right_at(model, dataset["test"], partial(read_under, name))[score] for name in CONDITIONS}
    rows = []
    for name, right in trials.items():
        gap, low, high = change_in_share(right, plain[score])
        outcome = verdict(low + TOLERATED, high + TOLERATED, 0)
        rows.append([name, f"{100 * right.mean():.1f}", f"{gap:+.1f} ({low:+.1f} to {high:+.1f})", outcome])
    click.echo(f"{len(dataset['test'])} test images, {plain[score].mean():.1%} right at {score}\n")
    click.echo(tabulate(rows, ["With", "Right, %", "Change", "Verdict"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
