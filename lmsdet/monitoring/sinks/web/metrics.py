"""The board's figures, for Prometheus."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lmsdet.monitoring.monitor import Monitor
from lmsdet.monitoring.sinks.web.board import Board, signal_of

OF_CAMERAS: dict[str, tuple[type[CounterMetricFamily | GaugeMetricFamily], str, Callable[[Monitor], float]]] = {
    "camera_up": (GaugeMetricFamily, "Whether the camera is being watched", lambda m: signal_of(m) == "ok"),
    "frames": (CounterMetricFamily, "Frames taken", lambda m: m.frames),
    "searched_frames": (CounterMetricFamily, "Frames that passed the motion gate", lambda m: m.searched),
    "lag_seconds": (GaugeMetricFamily, "From the latest frame's decoding to its result", lambda m: m.lag),
}


class Metrics(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        board = self._board
        for name, (kind, meaning, value) in OF_CAMERAS.items():
            family = kind(f"lmsdet_{name}", meaning, labels=["camera"])
            for monitor in board.monitors:
                family.add_metric([monitor.name], value(monitor))
            yield family
        objects = GaugeMetricFamily("lmsdet_objects", "Objects in a zone", labels=["camera", "zone", "name"])
        for monitor in board.monitors:
            for rule in monitor.rules.zones:
                objects.add_metric([monitor.name, rule.title, rule.name], rule.count)
        yield objects
        events = CounterMetricFamily("lmsdet_events", "Events so far", labels=["camera", "type"])
        for labels, total in dict(board.totals).items():
            events.add_metric(labels, total)
        yield events
        if board.publisher:
            yield GaugeMetricFamily(
                "lmsdet_mqtt_waiting", "Events that wait for the broker", len(board.publisher.waiting)
            )
