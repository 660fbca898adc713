"""Whether something is there, judged over several frames."""

from dataclasses import dataclass
from typing import Literal

LOOKS = 3  # however slow the frames come, fewer than this neither start nor end anything
PATIENCE = 1 / 3  # of the confirmation time: a longer gap starts it again


@dataclass
class Debouncer:
    """A class or an object in one zone. It starts after `confirm` seconds there, and ends after `clear` seconds away.

    `first` and `last` are the times of the first and the latest sight.
    """

    confirm: float
    clear: float
    open: bool = False
    first: float = 0.0
    last: float = 0.0
    _hits: int = 0
    _misses: int = 0
    _misses_in_a_row: int = 0
    _away_since: float = 0.0

    @property
    def duration(self) -> float:
        return round(self.last - self.first, 3)

    @property
    def idle(self) -> bool:
        return not self.open and not self._hits

    @property
    def awaits_end(self) -> bool:
        return self.open and self._misses_in_a_row > 0

    def hit(self, time: float, may_start: bool = True) -> Literal["start"] | None:
        if not self._hits:
            self.first, self._misses = time, 0
        self._hits += 1
        self._misses_in_a_row, self.last = 0, time
        if may_start and not self.open and self._hits >= LOOKS and _lasted(self.first, time, self.confirm):
            self.open = True
            return "start"
        return None

    def miss(self, time: float) -> Literal["end"] | None:
        if not self._misses_in_a_row:
            self._away_since = time
        self._misses += 1
        self._misses_in_a_row += 1
        if self.open:
            if self._misses_in_a_row >= LOOKS and _lasted(self._away_since, time, self.clear):
                self.open, self._hits = False, 0
                return "end"
        elif self._misses > self._hits or time - self._away_since > min(self.clear, PATIENCE * self.confirm):
            self._hits = 0
        return None

    def interrupt(self) -> None:
        """The view was lost. What is open stays open, and time without a view counts for nothing."""
        self._misses_in_a_row = 0
        if not self.open:
            self._hits = 0


def _lasted(start: float, now: float, seconds: float) -> bool:
    return round(now - start, 6) >= seconds  # 0.7 - 0.4 is less than 0.3
