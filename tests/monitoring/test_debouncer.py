import itertools
import re

import pytest

from lmsdet.monitoring.debouncer import Debouncer


def changes(script, confirm=0.3, clear=1.5, rate=10):
    """A letter a frame: `x` is a hit, `.` a miss, `|` a lost signal."""
    presence, found = Debouncer(confirm, clear), []
    for n, letter in enumerate(script):
        change = presence.interrupt() if letter == "|" else (presence.hit if letter == "x" else presence.miss)(n / rate)
        found += [(change, n)] if change else []
    return found


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("....xxxxxxxx" + "." * 20, [("start", 7), ("end", 27)]),
        ("xxxxx.xxx" + "." * 14 + "xx", [("start", 3)]),
        ("x" + "." * 20, []),
        ("x.." * 20, []),
        ("x.x.x.x.", [("start", 4)]),
        ("xxxx" + "." * 16 + "xxxx", [("start", 3), ("end", 19), ("start", 23)]),
        ("xxxx" + "." * 10 + "|" * 50 + "." * 16, [("start", 3), ("end", 79)]),
        ("xx" + "|" * 50 + "xx", []),
    ],
)
def test_an_alarm_starts_once_and_ends_once(script, expected):
    assert changes(script) == expected


def test_a_phone_must_be_held_for_a_second():
    assert changes("xxxxxxx.....xxxxxxx", confirm=1) == []
    assert changes("xxxx..xxxxx", confirm=1) == [("start", 10)]


def test_slow_frames_still_take_three_to_start_and_three_to_end():
    assert changes("xx....xxx..x...", rate=0.2) == [("start", 8), ("end", 14)]


def test_every_short_script_takes_turns_and_ends_only_after_an_absence():
    for letters in itertools.product("x.", repeat=12):
        script = "".join(letters)
        found = changes(script, clear=0.3)
        assert re.fullmatch("(se)*s?", "".join(change[0] for change, _ in found))
        assert all(script[: n + 1].endswith("....") for change, n in found if change == "end")
        assert found or "xxxx" not in script
        assert not found or script.count("x") >= 3
