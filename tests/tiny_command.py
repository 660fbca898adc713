"""The command line, with the architecture of `tiny.py` among its own."""

import os
import sys

if os.environ.get("KERAS_BACKEND") == "jax":
    sys.modules["tensorflow"] = None  # as where it is not installed

from tiny import TINY

import lmsdet.cli
from lmsdet.networks.architectures import ARCHITECTURES

ARCHITECTURES["tiny"] = TINY
lmsdet.cli.main()
