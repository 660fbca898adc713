from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from lmsdet.video.health import Health
from lmsdet.video.reader import keeping_up

RAMP = np.tile(np.linspace(40, 200, 320), (180, 1))


def image(letter, n, rng):
    """`s` is still, `n` noisy, `m` has a speck that moves, `c` is a covered lens with noise and a clock."""
    pixels = (np.full_like(RAMP, 20) if letter == "c" else RAMP) + rng.normal(0, 4 * (letter in "nc"), RAMP.shape)
    if letter == "m":
        pixels[50:56, 5 * n : 5 * n + 5] = 255
    if letter == "c":
        pixels[5:10, 5 + n : 80 + n] = 255
    return pixels.clip(0, 255).astype(np.uint8)


def faults(script, frozen=4, blank=2):
    """A letter a second, in and out."""
    health, rng, seen = Health(frozen, blank), np.random.default_rng(0), ""
    for n, letter in enumerate(script):
        health.see(image(letter, n, rng), n)
        seen += (health.fault or ".")[0]
    return seen, health.version


@pytest.mark.parametrize(
    ("script", "expected", "versions"),
    [
        ("nnnnnnnn", "........", 8),
        ("mmmmmmmm", "........", 8),
        ("nsssnsssnsss", "............", 6),  # a quiet scene, whose noise comes with each key frame
        ("ssssssmm", "....ff..", 3),
        ("sssssnssssss", "....ffffffff", 1),  # one key frame does not thaw it
        ("sssssnnnnnn", "....ffff...", 4),
        ("nnccccnn", "...bbb..", 4),
        ("ncncnc", "......", 3),
        ("cccccccc", "..bbbbbb", 0),
    ],
)
def test_frozen_and_blank_images_are_told_from_quiet_ones(script, expected, versions):
    assert faults(script) == (expected, versions)


def test_either_check_can_be_switched_off():
    assert faults("ssssssss", frozen=0) == ("........", 8)
    assert faults("cccc", blank=0) == ("....", 4)


@pytest.mark.parametrize(("cost", "share"), [(0.03, (1, 1)), (0.08, (0.3, 0.55))])
def test_a_slow_decoder_skips_to_key_frames_instead_of_falling_behind(cost, share):
    packets = [SimpleNamespace(dts=n, time_base=Fraction(1, 25), is_keyframe=n % 25 == 0) for n in range(1000)]
    clock, taken = SimpleNamespace(now=0.0), []

    def arriving():
        for packet in packets:
            clock.now = max(clock.now, packet.dts / 25)
            yield packet

    for packet in keeping_up(arriving(), lambda: clock.now):
        clock.now += cost
        assert clock.now - packet.dts / 25 < 1.2
        assert packet.is_keyframe or taken[-1] == packet.dts - 1
        taken.append(packet.dts)
    assert share[0] <= len(taken) / 1000 <= share[1]
