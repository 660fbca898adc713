"""`lmsdet watch`."""

import signal
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options, zones

SECONDS: dict[str, Any] = {"type": float, "metavar": "SECONDS"}
FILE = click.Path(dir_okay=False, path_type=Path)
STOPS = (signal.SIGINT, signal.SIGTERM)
UNSAID = ("type", "time", "camera", "id", "alarm", "open", "box", "since")


@click.command(short_help="Raise alarms from a video, a camera or a stream.")
@zones.cameras
@click.option("--model", help="A zoo name or a model's file.  [default: lms-fast]")
@click.option("--classes", multiple=True, metavar="A,B", help="What raises an alarm.  [default: by model, else person]")
@click.option("--note", multiple=True, metavar="A,B", help="What is only noted as seen.")
@click.option("--confirm", **SECONDS, help="How long it must be there.  [default: by model, else 0.3]")
@click.option("--clear", **SECONDS, help="How long it must be gone.  [default: by model, else 1.5]")
@click.option("--score", type=float, help="The least score that counts.  [default: by model, else 0.35]")
@options.size
@options.tile
@click.option("--crop/--no-crop", default=None, help="Search a crop round each small zone too.  [default: crop]")
@click.option("--fps", type=float, help="Search at most this many frames a second.")
@click.option("--events", type=FILE, help="Append the events to this file, as JSON lines.")
@click.option("--snapshots", metavar="DIR", help="For each alarm's picture.  [default: snapshots, beside the events]")
@click.option("--snapshot-mb", type=float, help="Past this the oldest are deleted; 0 saves none.  [default: 500]")
@click.option("--video", type=FILE, help="Write an annotated MP4.")
@click.option("--mqtt", metavar="URL", help="Publish to mqtt://user:password@host:port/topic.")
@click.option("--heartbeat", **SECONDS, help="Between heartbeats.  [default: 10]")
@click.option("--stalled", **SECONDS, help="Without a frame, until the signal is lost.  [default: 3]")
@click.option("--frozen", **SECONDS, help="The same for a frozen picture; 0 is never.  [default: 4]")
@click.option("--blank", **SECONDS, help="The same for a blank picture; 0 is never.  [default: 2]")
@options.as_json
def command(classes: tuple[str, ...], note: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Watch SOURCE: a video file, a camera's number, or an rtsp:// or http:// address.

    Prints each event: in words at a terminal, and otherwise as a JSON line.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    from lmsdet.api.watch import start
    from lmsdet.video.events import to_json

    config = zones.configure(classes=",".join(classes), note=",".join(note), **settings)
    if not (config.snapshots or config.events):
        config = config.model_copy(update={"snapshots": Path("snapshots")})
    with start(config) as watcher:
        for stop in STOPS:
            signal.signal(stop, lambda *_: watcher.stop())
        for event in watcher:
            click.echo(to_json(event) if as_json or not sys.stdout.isatty() else in_words(event))


def in_words(event: dict[str, Any]) -> str:
    live = event["time"] > 10**8  # no file is three years long
    when = f"{datetime.fromtimestamp(event['time']):%F %T}" if live else f"{event['time']:8.1f} s"
    facts = ", ".join(f"{key} {value}" for key, value in event.items() if key not in UNSAID and value is not None)
    return f"{when}  {event['camera']}  {event['type']:<11}  {facts}"
