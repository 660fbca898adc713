"""Which images to validate on. Neighbouring frames are nearly the same image, so frames go in runs."""

from collections import defaultdict
from collections.abc import Mapping

from lmsdet.data.sequences import SHORTEST_CUT, Place, ends_of_runs
from lmsdet.data.splits import MAX_VALIDATION, VALIDATION_SHARE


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
            chosen.update(ends_of_runs(names, max(round(share * len(names)), 1)))
        else:
            short[digests[names[0]]].extend(names)

    wanted = max(round(share * len(places)), 1)
    for _, names in sorted(short.items()):
        if len(chosen) < wanted and len(chosen) + len(names) <= len(places) / 2:
            chosen.update(names)
    if not chosen and len(longest := max(sequences.values(), key=len, default=[])) > 1:
        chosen.add(longest[-1])
    return chosen
