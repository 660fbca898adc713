"""Input sizes. A network takes any that differs from its own by whole steps."""

import math
import operator
import re
from collections.abc import Iterable, Sequence

from lmsdet.core.errors import ModelError

Size = tuple[int, int]  # width, height
SizeLike = int | Sequence[int]

MIN_SIDE, MAX_SIDE = 32, 4096
STEP = 32
SAME_SHAPE = 1.12  # aspect ratios within this factor
ROUND_DOWN = 0.25  # of a step. A short side that is past this is rounded up: less would cost small objects much
MOST_PIXELS = 1.2  # times the budget


def as_size(size: SizeLike) -> Size:
    """(width, height), from that or from the side of a square."""
    try:
        width, height = size if isinstance(size, Iterable) else (size, size)
        return operator.index(width), operator.index(height)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The size is {size!r}. Give whole numbers: (width, height), or a square's side.") from error


def parse_size(text: str) -> int | Size:
    """Raises ValueError."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[x\N{MULTIPLICATION SIGN},*]\s*(\d+)\s*)?", text, re.IGNORECASE)
    if not match:
        raise ValueError("Give a size such as 320, or 320x240.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def check_size(size: Size) -> None:
    if len(size) != 2 or not all(isinstance(side, int) and MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise ModelError(f"The input size is {size}. Give a width and a height of {MIN_SIDE} to {MAX_SIDE}.")


def shaped(frame: Size, pixels: int, own: Size) -> Size:
    """About so many `pixels`, in the aspect ratio of `frame`, for a network whose `own` size is given."""
    ratio = frame[0] / frame[1]
    if pixels == own[0] * own[1] and 1 / SAME_SHAPE < ratio * own[1] / own[0] < SAME_SHAPE:
        return own
    if ratio < 1:
        return shaped(frame[::-1], pixels, own[::-1])[::-1]
    height = _side(own[1], math.ceil((math.sqrt(pixels / ratio) - own[1]) / STEP - ROUND_DOWN))
    wanted = round((math.sqrt(pixels * ratio) - own[0]) / STEP)
    allowed = math.floor((MOST_PIXELS * pixels / height - own[0]) / STEP)
    return _side(own[0], min(wanted, allowed)), height


def rounded_up(size: Size, own: Size) -> Size:
    """The least input that holds `size`."""
    return size[0] + (own[0] - size[0]) % STEP, size[1] + (own[1] - size[1]) % STEP


def _side(own: int, steps: int) -> int:
    fewest, most = -((own - MIN_SIDE) // STEP), (MAX_SIDE - own) // STEP
    return own + STEP * min(max(steps, fewest), most)
