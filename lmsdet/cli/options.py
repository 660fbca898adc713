"""Options that several commands share."""

import re
from typing import Any

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class SizeType(click.ParamType):
    name = "WxH"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        match = re.fullmatch(r"\s*(\d+)\s*(?:[x\N{MULTIPLICATION SIGN},*]\s*(\d+)\s*)?", value, re.IGNORECASE)
        if not match:
            self.fail(f"{value!r} is not a size such as 320x240, or 320 for a square.", param, ctx)
        return int(match[1]), int(match[2] or match[1])
