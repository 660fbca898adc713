"""`lmsdet watch`."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options, zones

SECONDS: dict[str, Any] = {"type": float, "metavar": "SECONDS"}
FILE = click.Path(dir_okay=False, path_type=Path)
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@click.command(short_help="Raise alarms from a video, a camera or a stream.")
@zones.cameras
@click.option("--model", help="A zoo name or a model's file.  [default: lms-fast]")
@click.option("--classes", multiple=True, metavar="A,B", help="What raises an alarm.  [default: by model, else person]")
@click.option("--note", multiple=True, metavar="A,B", help="What is only noted as seen.")
@click.option("--confirm", **SECONDS, help="How long it must be there.  [default: by model, else 0.3]")
@click.option("--clear", **SECONDS, help="How long it must be gone.  [default: by model, else 1.5]")
@click.option("--score", type=float, help="The confidence that starts a track.  [default: by model, else 0.35]")
@click.option("--loiter", **SECONDS, help="Report an object that stays this long.")
@click.option("--min-size", type=float, help="The least longer side of a box, as a fraction of the frame's height.")
@click.option("--max-size", type=float, help="The greatest.")
@click.option("--motion/--no-motion", default=None, help="Skip frames in which nothing moves.  [default: motion]")
@options.size
@options.tile
@click.option("--crop/--no-crop", default=None, help="Search a crop round each small zone too.  [default: crop]")
@click.option("--fps", type=float, help="Search at most this many frames a second.")
@click.option("--events", type=FILE, help="Append the events to this file, as JSON lines.")
@click.option("--snapshots", metavar="DIR", help="For each alarm's image.  [default: snapshots, beside the events]")
@click.option("--snapshot-mb", type=float, help="Past this the oldest are deleted; 0 saves none.  [default: 500]")
@click.option("--clips", metavar="DIR", help="For each alarm's video.  [default: clips, beside the events]")
@click.option("--clip-mb", type=float, help="As --snapshot-mb.  [default: 2000; 0 if there are no snapshots]")
@click.option("--clip-before", **SECONDS, help="How long before its alarm a clip starts.  [default: 5]")
@click.option("--keep-days", type=float, help="Delete snapshots, clips and live recordings that are older.")
@click.option("--video-mb", type=float, help="Past this the oldest parts of a live --video are deleted.")
@click.option("--video", type=FILE, help="Write an annotated MP4.")
@click.option("--mqtt", metavar="URL", help="Publish to mqtt://user:password@host:port/topic.")
@click.option("--home-assistant", is_flag=True, default=None, help="Announce each zone to it, over MQTT.")
@click.option("--notify", multiple=True, metavar="URL", help="Send notifications to this address of Apprise's.")
@click.option("--notify-on", multiple=True, metavar="A,B", help="[default: enter, loiter, cross, signal_lost]")
@click.option("--serve", metavar="[HOST:]PORT", help="Show the cameras on a web page, with /health and /metrics.")
@click.option("--ca", metavar="FILE", help="Trust these certificates, in place of the system's.")
@click.option("--transport", type=click.Choice(["tcp", "udp"], case_sensitive=False), help="Of RTSP.  [default: tcp]")
@click.option("--capture-size", metavar="WxH", help="Ask a USB camera for this size.")
@click.option("--capture-fps", type=float, help="Ask it for this rate.")
@click.option("--mjpeg", is_flag=True, default=None, help="Ask it for Motion JPEG.")
@click.option("--heartbeat", **SECONDS, help="Between heartbeats.  [default: 10]")
@click.option("--stalled", **SECONDS, help="Without a frame, until the signal is lost.  [default: 3]")
@click.option("--frozen", **SECONDS, help="The same for a frozen image; 0 is never.  [default: 4]")
@click.option("--blank", **SECONDS, help="The same for a blank image; 0 is never.  [default: 2]")
@options.as_json
def command(as_json: bool, **settings: Any) -> None:
    """Watch SOURCE: a video file, a camera's number, or an rtsp:// or http:// address.

    Prints each event: in words at a terminal, and otherwise as a JSON line. LMSDET_TOKEN gives --serve its token.
    """
    stops = [stop for stop in STOPS if stop == signal.SIGINT or signal.getsignal(stop) is not signal.SIG_IGN]  # nohup
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)

    from lmsdet.api.watch import start
    from lmsdet.monitoring.events import in_words, to_json

    for key in ("classes", "note", "notify_on"):
        settings[key] = ",".join(settings[key])
    settings["notify"] = settings["notify"] or None
    config = zones.configure(**settings, token=os.environ.get("LMSDET_TOKEN"))
    if not config.home:
        config = config.model_copy(update={"folder": Path()})
    with start(config) as watcher:
        for stop in stops:
            signal.signal(stop, lambda *_: watcher.stop())
        for event in watcher:
            at_terminal = sys.stdout and sys.stdout.isatty()
            click.echo(in_words(event) if at_terminal and not as_json else to_json(event))
