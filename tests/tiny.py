"""An architecture of two layers, for tests of what surrounds a network. It traces and compiles in a moment."""

import os
import sys

if __name__ == "__main__" and os.environ.get("KERAS_BACKEND") == "jax":
    sys.modules["tensorflow"] = None  # as where it is not installed

from lmsdet.networks import architectures, heads, necks
from lmsdet.networks.blocks import Source


def backbone(b, x):
    x = b.conv(x, "stem", 8, 3, 2, source=Source("none"))
    return {"last": b.conv(x, "block", 40, 3, 4)}


def neck(b, maps):
    return [necks.Tap(f"map{side}", maps["last"], 8, ((side, side),)) for side in (16, 32)]


TINY = architectures.Architecture(architectures.V4._replace(build=backbone), neck, heads.plain_tower, 64, "aligned")
TINY_LMSDET = [sys.executable, __file__]  # the command line, with this architecture among its own

if __name__ == "__main__":
    import lmsdet.cli

    architectures.ARCHITECTURES["tiny"] = TINY
    lmsdet.cli.main()
