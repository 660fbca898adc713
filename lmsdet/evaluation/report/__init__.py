"""Results as tables, plots and a page."""

from pathlib import Path

from lmsdet.core.files import StrPath
from lmsdet.evaluation.results import Results


class Report(Results):
    """`Results` that can be shown: print it for the tables."""

    def save(self, folder: StrPath, title: str = "Evaluation") -> Path:
        """Write `report.html`, which needs no other file, and `report.json`. Returns the page's path."""
        from lmsdet.evaluation.report.page import write_report

        return write_report(self, Path(folder), title)

    def __str__(self) -> str:
        from lmsdet.evaluation.report.tables import headline, tables

        return "\n\n".join(map(str, [*tables(self), "\n".join(headline(self))]))

    def __repr__(self) -> str:
        return f"Report(map={self.map:.4f}, protocol={self.protocol!r}, images={self.images})"
