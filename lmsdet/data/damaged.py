"""Going on past an image whose header is sound but whose body is not, which shows only when it is decoded."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from lmsdet.core.errors import ImageError


def unless_damaged[Result](work: Callable[..., Result], *arguments: Any) -> Result | None:
    """The result of `work`, or None if it met an image that can't be read. Each such image is reported once."""
    try:
        return work(*arguments)
    except ImageError as error:
        _report(str(error))
        return None


@functools.cache
def _report(message: str) -> None:
    logging.getLogger("lmsdet").warning("Left out: %s", message)
