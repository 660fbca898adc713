"""Which images to validate on. Neighbouring frames are nearly the same image, so frames go in runs."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from lmsdet.data.copies import MAX_VALIDATION, VALIDATION_SHARE
from lmsdet.labelling.sources import Place

SHORTEST_CUT = 7  # a sequence of fewer frames goes to one split whole
FRAMES_A_RUN = 200  # a long video gives several runs, so that both splits see all hours of it
MOST_RUNS = 5


def choose_validation(places: Mapping[str, Place], digests: Mapping[str, str]) -> set[str]:
    """The names of the images for the val split. Both mappings are by name."""
    share = min(VALIDATION_SHARE, MAX_VALIDATION / max(len(places), 1))
    sequences = defaultdict(list)
    for name in sorted(places, key=places.__getitem__):
        sequences[places[name].sequence].append(name)

    chosen: set[str] = set()
    short = defaultdict(list)  # by content, so that copies of a photo stay together
    for names in sequences.values():
        if len(names) >= SHORTEST_CUT:
            chosen.update(_ends_of_runs(names, share))
        else:
            short[digests[names[0]]].extend(names)

    wanted = max(round(share * len(places)), 1)
    for _, names in sorted(short.items()):
        if len(chosen) < wanted and len(chosen) + len(names) <= len(places) / 2:
            chosen.update(names)
    if not chosen and len(longest := max(sequences.values(), key=len, default=[])) > 1:
        chosen.add(longest[-1])
    return chosen


def _ends_of_runs(names: list[str], share: float) -> list[str]:
    runs = np.array_split(names, np.clip(len(names) // FRAMES_A_RUN, 1, MOST_RUNS))
    return [name for run in runs for name in run[-max(round(share * len(run)), 1) :].tolist()]
