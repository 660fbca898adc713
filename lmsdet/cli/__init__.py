"""The command line: a thin shell over the Python interface. A command is the `command` of its own module."""

import faulthandler
import logging
import os
import sys
from importlib import import_module

import click

from lmsdet import __version__
from lmsdet.core.errors import LmsdetError

COMMANDS = (
    "zoo",
    "detect",
    "check",
    "convert",
    "frames",
    "label",
    "train",
    "average",
    "evaluate",
    "prune",
    "export",
    "watch",
    "zones",
)


class Commands(click.Group):
    """Imports a command's module only when it is used. Those modules import the rest only when they run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"lmsdet.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except LmsdetError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This needs the package {error.name}, which is not installed. "
                "Install lmsdet with its dependencies: `pip install .` in its folder."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def lmsdet() -> None:
    """Small-object detectors for small devices."""


def main() -> None:
    if not os.environ.get("LMSDET_DEBUG"):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # fatal errors alone: the others come as exceptions too
    if sys.stderr:
        faulthandler.enable()
    log = logging.getLogger("lmsdet")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        lmsdet(prog_name="lmsdet")
    except OSError as error:  # click itself ends quietly on a closed pipe
        if os.environ.get("LMSDET_DEBUG"):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries again to write what is left, and complains
        sys.exit(f"Error: {error.filename or 'The output'} can't be used: {error.strerror or error}.")
