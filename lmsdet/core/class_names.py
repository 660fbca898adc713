"""Finding a class by a name that is spelt another way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

# COCO's and KITTI's names, and VOC's or the zoo's, as `loosely` spells them. So `dining table` needs no entry.
SYNONYMS = {
    "airplane": "aeroplane",
    "motorcycle": "motorbike",
    "couch": "sofa",
    "tv": "tvmonitor",
    "cellphone": "phone",
    "mobilephone": "phone",
    "pedestrian": "person",
}


def loosely(name: str) -> str:
    """What near-duplicate names share: `Traffic_Light` and `traffic light` give the same."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def meaning(name: str) -> str:
    """What synonyms share: `Airplane` and `aeroplane` give the same."""
    return SYNONYMS.get(loosely(name), loosely(name))


def match_names(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """The place in `classes` of each name that is there: as it is spelt, else of its only near duplicate or synonym."""
    names = list(names)
    found: dict[str, int] = {}
    for key in (str, loosely, meaning):
        places = defaultdict(list)
        for place, name in enumerate(classes):
            places[key(name)].append(place)
        for name in names:
            if len(places[key(name)]) == 1:
                found.setdefault(name, places[key(name)][0])
    return {name: found[name] for name in names if name in found}
