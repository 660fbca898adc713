"""`lmsdet export`."""

import json
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, dataset_options


@click.command(short_help="Write a model for LiteRT, ONNX Runtime or TensorRT.")
@click.argument("model")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--int8", metavar="DATA", is_flag=False, flag_value="",
    help="Full int8, calibrated on DATA. A zoo model that ships an int8 file needs no DATA.",
)  # fmt: skip
@click.option("--float16", is_flag=True, help="Half the size of float32, at its speed.")
@click.option("--for", "target", type=click.Choice(["frigate", "mediapipe", "jetson", "tftrt"], case_sensitive=False))
@click.option("--data", metavar="DATA", help="Measure mAP before and after on this dataset.  [default: that of --int8]")
@click.option("--measure/--no-measure", default=True, help="Without mAP, a large model exports minutes sooner.")
@click.option("--qat", is_flag=True, help="Fine-tune for int8 first, where plain int8 loses too much.")
@click.option("--sparsity", type=float, default=0.0, help="The share of weights to make 0, for a smaller download.")
@click.option("--steps", type=int, help="Of fine-tuning, for --qat and --sparsity.  [default: 200]")
@click.option("--max-drop", type=float, default=0.1, help="Refuse a file that loses more mAP; 0.01 is one point.")
@dataset_options
@options.as_json
def command(
    model: str, file: Path, int8: str | None, data: str | None, read: Read,
    as_json: bool, **settings: Any,
) -> None:  # fmt: skip
    """Export MODEL, a zoo name or a .keras file, as FILE: .tflite, .onnx, or a folder for tftrt.

    The file is run and compared with the model before it is written.
    """
    import lmsdet

    calibration, scored = (read(path) if path else None for path in (int8, data))
    result = lmsdet.export(model, file, calibration or int8 is not None, data=scored, **settings)
    click.echo(json.dumps(result.to_dict()) if as_json else result)
