"""The format number of each kind of stored file, and the steps from every earlier format to the present one.

A new field with a default needs no step, unless earlier files mean something else than that default.
"""

from collections.abc import Callable
from typing import Any

from lmsdet.core.errors import ModelError

Stored = dict[str, Any]


def _spec_from_1(spec: Stored) -> Stored:
    """Such a model learnt on stretched images."""
    return spec | {"keep_shape": False}


def _checkpoint_from_1(state: Stored) -> Stored:
    """Such a run goes on with the batches that it had, and begins an average."""
    settings = {"multi_scale": False} | state["settings"]
    settings["augmentation"] = {"keep_shape": False} | settings["augmentation"]
    return state | {"settings": settings, "average": {}}


# For each kind, the step from format 1 to 2, then from 2 to 3, and so on.
MIGRATIONS: dict[str, tuple[Callable[[Stored], Stored], ...]] = {
    "spec": (_spec_from_1,),
    "checkpoint": (_checkpoint_from_1,),
    "journal": (),
}


def stamped(kind: str, fields: Stored) -> Stored:
    """With the present format's number."""
    return {"format": len(MIGRATIONS[kind]) + 1, **fields}


def migrated(kind: str, stored: Stored) -> Stored:
    """What was `stamped` by any release so far, in the present format and without its number."""
    fields = dict(stored)
    version, steps = fields.pop("format"), MIGRATIONS[kind]
    if version > len(steps) + 1:
        raise ModelError(f"It has format {version}, and this lmsdet reads up to {len(steps) + 1}. Upgrade lmsdet.")
    for step in steps[version - 1 :]:
        fields = step(fields)
    return fields
