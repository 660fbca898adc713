"""`Export`: what an export gives back."""

import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Export:
    """What was written, and how it compares with its model. `advice` says how to use it on its target."""

    path: Path
    precision: str
    bytes: int
    compressed_bytes: int
    box_difference: float  # pixels
    score_difference: float
    images: int  # that the two mAPs were measured on
    map_before: float | None
    map_after: float | None
    advice: str

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        fields = asdict(self) | {"path": str(self.path)}
        fields["pictures"] = fields.pop("images")
        return fields

    def __repr__(self) -> str:
        lines = [
            f"{self.path}: {self.precision}, {self.bytes / 2**20:.2f} MiB, {self.compressed_bytes / 2**20:.2f} zipped",
            f"Differs from its model by {self.box_difference:.2f} px and {self.score_difference:.4f} in confidence",
        ]
        if self.map_before is not None and self.map_after is not None:
            lines.append(
                f"mAP on {self.images} images: {100 * self.map_before:.1f} before, {100 * self.map_after:.1f} after"
            )
        return "\n".join([*lines, self.advice]).rstrip()


def sizes_of(path: Path) -> tuple[int, int]:
    """The bytes of a file or a folder, as they are and compressed."""
    contents = [file.read_bytes() for file in (path, *path.rglob("*")) if file.is_file()]
    return sum(map(len, contents)), sum(len(zlib.compress(content)) for content in contents)
