"""An architecture of two layers, for tests of what surrounds a network. It traces and compiles in a moment."""

import sys
from pathlib import Path

from lmsdet.networks import architectures, heads, necks
from lmsdet.networks.blocks import Source


def backbone(b, x):
    x = b.conv(x, "stem", 8, 3, 2, source=Source("none"))
    return {"last": b.conv(x, "block", 40, 3, 4)}


def neck(b, maps):
    return [necks.Tap(f"map{side}", maps["last"], 8, ((side, side),)) for side in (16, 32)]


TINY = architectures.Architecture(architectures.V4._replace(build=backbone), neck, heads.plain_tower, 64, "aligned")
TINY_LMSDET = [sys.executable, str(Path(__file__).with_name("tiny_command.py"))]
