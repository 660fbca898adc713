"""How many kernels a round leaves each layer."""

from lmsdet.core.errors import ModelError
from lmsdet.core.spec import ModelSpec
from lmsdet.networks.architectures import VGG, find_architecture

RATIO = 0.2
MULTIPLE = 8  # LiteRT's kernels work on 8 channels at a time, so other widths save nothing
# A MobileNet's narrow layers hold few of its weights and all that it sees. Its linear bottlenecks most of all.
NARROWEST, NARROWEST_BOTTLENECK = 32, 96

# The railway paper's rule, by a layer's first width: narrow ones lose a fixed number, and wide ones a fifth.
PAPER_STEPS = {64: 2, 128: 6, 256: 18}
PAPER_512 = (410, 328, 262, 210, 168, 135)  # its Table 3, which no one rounding gives; 1,024 has twice these


def has_schedule(spec: ModelSpec) -> bool:
    """Whether the railway paper says how to prune it."""
    return find_architecture(spec.architecture).backbone is VGG


def next_width(spec: ModelSpec, layer: str, ratio: float | None) -> int:
    """`ratio` is the share to drop. None is the paper's schedule for the VGG models, and a fifth for the others."""
    if ratio is not None and not 0 <= ratio < 1:
        raise ModelError(f"The pruning ratio is {ratio}. Give the share of kernels to drop, from 0 to below 1.")
    width, first = spec.widths[layer], spec.first_widths[layer]
    kept = width * (1 - (RATIO if ratio is None else ratio))
    if not has_schedule(spec):
        least = NARROWEST_BOTTLENECK if layer.endswith("_project") else NARROWEST
        return min(max(round(kept / MULTIPLE) * MULTIPLE, least), width)
    if ratio is None and first in PAPER_STEPS:
        kept = max(width - PAPER_STEPS[first], MULTIPLE)
    elif ratio is None and spec.pruning_round < len(PAPER_512):
        kept = PAPER_512[spec.pruning_round] * first // 512
    return min(max(round(kept), 1), width)
