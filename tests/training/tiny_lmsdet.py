"""The command line without TensorFlow, and with the architecture `tiny`, which JAX compiles in a moment."""

import os
import sys

sys.modules["tensorflow"] = None
os.environ["KERAS_BACKEND"] = "jax"

from lmsdet.cli import main  # noqa: E402
from lmsdet.networks import architectures, heads, necks  # noqa: E402
from lmsdet.networks.blocks import Source  # noqa: E402


def backbone(b, x):
    x = b.conv(x, "stem", 8, 3, 2, source=Source("none"))
    return {"last": b.conv(x, "block", 8, 3, 4)}


def neck(b, maps):
    return [necks.Tap(f"map{side}", maps["last"], 8, ((side, side),)) for side in (16, 32)]


architectures.ARCHITECTURES["tiny"] = architectures.Architecture(
    architectures.V4._replace(build=backbone), neck, heads.plain_tower, 64, "aligned"
)
main()
