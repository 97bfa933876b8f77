"""What label files say, before any picture is opened. Every format is read into this."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from mmfs_marine.structures import InputError

Key = TypeVar("Key")
Split = Literal["train", "val", "test"]

IGNORE_FLAGS = frozenset({"difficult", "iscrowd", "is_crowd", "crowd", "isgroupof", "ignore"})
"""Under these names, tools mark a region as neither one animal nor background."""
LARGEST_FRACTION = 2.0
"""Beyond this, a number is in pixels rather than a fraction that hangs over the edge."""

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_SPLIT = r"(train|val|test)(?:ing|id|idation|idate)?"
_SPLIT_WORD = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])")
_SPLIT_FOLDER = re.compile(rf"(?:obj_)?{_SPLIT}(?:\d*|_data|_?set)")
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
    unboxed: bool = False
    """Whether the whole picture stands in for a box that nobody drew."""


@dataclass
class Draft:
    """Species, pictures and boxes. Boxes are kept as columns, which numpy takes in one step."""

    format: str = ""
    species: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, int] = field(default_factory=dict)
    """The label of each name exactly as it was written."""
    entries: list[Entry] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    corners: list[float] = field(default_factory=list)
    """x1, y1, x2, y2 of one box after another."""
    ignored: list[bool] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add_species(self, written: str, where: object) -> int:
        """Return the label of a species. macOS and Windows encode accents differently."""
        if written not in self.spellings:
            name = unicodedata.normalize("NFC", " ".join(written.split()))
            if not name:
                raise InputError(f"{where}: the species' name is empty. Fill it in.")
            if _CONTROL.search(written.strip()):
                raise InputError(
                    f"{where}: the species {written[:60]!r} holds a line break or a control "
                    "character. Remove it, or look for a quote that is not closed."
                )
            if name in self.species:
                self._warn_merged(name, where)
            self.spellings[written] = self.species.setdefault(name, len(self.species))
        return self.spellings[written]

    def declare_species(self, names: dict[Key, str], where: object) -> dict[Key, int]:
        """Add a file's own list of species, and return the label for each of its ids."""
        for name, count in Counter(names.values()).items():
            if count > 1:
                self._warn_merged(name, where)
        return {key: self.add_species(name, where) for key, name in names.items()}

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

    def leave_out(self, where: object, shape: str) -> None:
        """Note a shape, such as a point or a line, that gives no box."""
        self.warn("shape-left-out", f"{where}: the {shape} gives no animal's box and is left out.")

    def extend(self, other: Draft) -> None:
        """Add another draft, matching species by name."""
        own = list(other.species)
        for written in other.spellings:
            if written not in self.spellings:
                self.add_species(written, other.entries[0].origin if other.entries else "")
        self.owners += [owner + len(self.entries) for owner in other.owners]
        self.labels += [self.species[own[label]] for label in other.labels]
        self.entries += other.entries
        self.corners += other.corners
        self.ignored += other.ignored
        self.problems += other.problems

    def only(self, splits: Iterable[Split | None]) -> Draft:
        """Return the part that lies in these splits, with the same species."""
        wanted = set(splits)
        part = Draft(self.format, self.species, self.spellings, problems=self.problems)
        kept = {i: part.add_picture(e) for i, e in enumerate(self.entries) if e.split in wanted}
        for row, owner in enumerate(self.owners):
            if owner in kept:
                xyxy = self.corners[4 * row : 4 * row + 4]
                part.add_box(kept[owner], self.labels[row], xyxy, self.ignored[row])
        return part

    def _warn_merged(self, name: str, where: object) -> None:
        self.warn(
            "merged-name",
            f"{where}: {name!r} is listed twice, or written with different spaces. "
            "It is read as one species.",
        )


def enclose(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the box around some points."""
    return min(xs), min(ys), max(xs), max(ys)


def around(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    """Return the box of that size around a centre."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def stated_size(width: float | None, height: float | None) -> tuple[float, float] | None:
    """Return a picture's size, unless the tool wrote 0 or nothing because it did not know."""
    return (width, height) if width and height else None


def split_named(text: str) -> Split | None:
    """Return the split that a name such as ``VALIDATION`` or ``instances_val2017`` mentions."""
    words = _SPLIT_WORD.findall(text.lower())
    return _SPLITS[words[-1]] if words else None


def split_of_folders(names: Iterable[str]) -> Split | None:
    """Return the split of the first folder named for one. A "test tank" is no split."""
    matches = filter(None, (_SPLIT_FOLDER.fullmatch(name.lower()) for name in names))
    return next((_SPLITS[match[1]] for match in matches), None)
