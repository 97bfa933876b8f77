"""What label files say, before any picture is opened. Every format is read into this."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mmfs_marine.structures import InputError

Split = Literal["train", "val", "test"]

_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation|idate)?(?![a-z])", re.I)
_SPLITS: dict[str, Split] = {"train": "train", "val": "val", "test": "test"}


class NotLabelsError(InputError):
    """A sound file that holds something other than labels."""


class Problem(NamedTuple):
    """An error would give a wrong result; a warning deserves a look."""

    severity: Literal["error", "warning"]
    kind: str
    message: str


@dataclass(slots=True)
class Entry:
    """A picture as a label file names it."""

    name: str
    origin: Path
    """The label file."""
    size: tuple[float, float] | None = None
    """Width and height, where the file states them."""
    fractions: bool = False
    """Whether its boxes are in fractions of the picture's size."""
    split: Split | None = None
    alias: str | None = None
    """The name to try when `name` finds nothing."""
    path: Path | None = None
    """The picture, where the reader already knows it."""


@dataclass
class Draft:
    """Species, pictures and boxes. Boxes are kept as columns, which numpy takes in one step."""

    species: dict[str, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    corners: list[float] = field(default_factory=list)
    """x1, y1, x2, y2 of one box after another."""
    ignored: list[bool] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add_species(self, name: str, where: object) -> int:
        """Return the label of a species. macOS and Windows encode accents differently."""
        name = unicodedata.normalize("NFC", name.strip())
        if not name:
            raise InputError(f"{where}: a species has no name. Give it one.")
        return self.species.setdefault(name, len(self.species))

    def add_picture(self, entry: Entry) -> int:
        """Return the number by which boxes refer to this picture."""
        self.entries.append(entry)
        return len(self.entries) - 1

    def add_box(self, owner: int, label: int, xyxy: Sequence[float], ignored: bool = False) -> None:
        self.owners.append(owner)
        self.labels.append(label)
        self.corners.extend(xyxy)
        self.ignored.append(ignored)

    def warn(self, kind: str, message: str) -> None:
        self.problems.append(Problem("warning", kind, message))


def enclose(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the box around some points."""
    return min(xs), min(ys), max(xs), max(ys)


def split_named(text: str) -> Split | None:
    """Return the split that a name such as ``valid`` or ``instances_train2017`` stands for."""
    words = _SPLIT_WORD.findall(text)
    return _SPLITS[words[-1].casefold()] if words else None
