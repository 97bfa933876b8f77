"""Join a draft with its pictures: find them, compare sizes, and turn and vet the boxes."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmfs_marine.io.labels.draft import Draft, Entry, Problem, Split
from mmfs_marine.io.labels.locate import Locator
from mmfs_marine.io.labels.names import alike_names
from mmfs_marine.io.pictures import Header, read_header
from mmfs_marine.structures import InputError, LabelledPicture, LabelledSet

# Tools round, and some count from 1, so a box may pass the edge by this many pixels unremarked.
_EDGE_SLACK = 2.0


@dataclass(frozen=True)
class Reading:
    """All that could be read of a dataset, and what is wrong with it."""

    format: str
    labelled: LabelledSet
    """The pictures and boxes that are fit for use."""
    splits: tuple[Split | None, ...]
    """The split of each of those pictures."""
    pictures: int
    """How many pictures the labels name, found or not."""
    boxes: dict[str, int]
    """How many boxes the labels give each species, ignored ones included."""
    ignored: dict[str, int]
    problems: tuple[Problem, ...]


def assemble(draft: Draft, locator: Locator) -> Reading:
    """Return the labelled set that a draft describes, with every problem met on the way."""
    species = tuple(draft.species)
    problems = [*draft.problems, *alike_names(species)]
    found = _find_pictures(draft.entries, locator, problems)

    owners = np.array(draft.owners, np.int64)
    labels = np.array(draft.labels, np.int64)
    ignored = np.array(draft.ignored, bool)
    boxes = np.array(draft.corners, np.float64).reshape(-1, 4)
    sizes = np.zeros((len(draft.entries), 2))
    for index, (_, header) in found.items():
        sizes[index] = header.width, header.height
    limits = np.tile(sizes, 2)[owners]
    fractions = np.array([entry.fractions for entry in draft.entries], bool)[owners]
    boxes = boxes.clip(-1e9, 1e9)
    if len(boxes) and not fractions.any() and boxes.max() <= 1 < sizes.max() and (boxes % 1).any():
        message = (
            f"{draft.entries[0].origin}: its boxes are fractions of the picture, but "
            f"{draft.format} takes pixels. Multiply them by the width and height."
        )
        problems.append(Problem("error", "wrong-unit", message))
    turns = _turns(draft.entries, found, problems)[owners]
    for orientation in np.unique(turns[turns > 1]):
        rows = turns == orientation
        extent = np.where(fractions[rows, None], 1, limits[rows])
        boxes[rows] = _turn_upright(boxes[rows], int(orientation), extent)
    scaled = fractions & (limits[:, 0] > 0)
    boxes[scaled] *= limits[scaled]
    usable = _vet(boxes, limits, draft, problems)
    clipped = boxes.clip(0, limits).astype(np.float32)

    def by_picture(rows: NDArray[np.bool_]) -> list[tuple[np.ndarray, np.ndarray]]:
        order = np.flatnonzero(rows)[np.argsort(owners[rows], kind="stable")]
        starts = np.searchsorted(owners[order], np.arange(len(sizes) + 1)).tolist()
        xyxy, names = clipped[order], labels[order]
        return [(xyxy[a:b], names[a:b]) for a, b in pairwise(starts)]

    def count(rows: NDArray[np.int64]) -> dict[str, int]:
        return dict(zip(species, np.bincount(rows, minlength=len(species)).tolist(), strict=True))

    animals, regions = by_picture(usable & ~ignored), by_picture(usable & ignored)
    pictures = tuple(
        LabelledPicture(
            path,
            header.width,
            header.height,
            *animals[index],
            *regions[index],
            unboxed=draft.entries[index].unboxed,
        )
        for index, (path, header) in found.items()
    )
    return Reading(
        format=draft.format,
        labelled=LabelledSet(species, pictures),
        splits=tuple(draft.entries[index].split for index in found),
        pictures=len(draft.entries),
        boxes=count(labels),
        ignored=count(labels[ignored]),
        problems=tuple(problems),
    )


def _find_pictures(
    entries: list[Entry], locator: Locator, problems: list[Problem]
) -> dict[int, tuple[Path, Header]]:
    found: dict[int, tuple[Path, Header]] = {}
    taken: dict[tuple[Path, Split | None], Entry] = {}

    def refuse(kind: str, entry: Entry, message: str) -> None:
        problems.append(Problem("error", kind, f"{entry.origin}: {message}"))

    for index, entry in enumerate(entries):
        paths = locator.find(entry)
        if not paths:
            refuse(
                "missing-picture",
                entry,
                f"the picture {entry.name} is missing: it was not found under "
                f"{locator.home}. Give its folder with --images.",
            )
            continue
        if len(paths) > 1:
            refuse(
                "ambiguous-picture",
                entry,
                f"{entry.name} could be {' or '.join(map(str, paths[:5]))}. "
                "Give the right folder with --images, or rename one.",
            )
            continue
        path = paths[0]
        first = taken.setdefault((path, entry.split), entry)
        if first is not entry:
            refuse(
                "repeated-picture",
                entry,
                f"{entry.name} leads to {path}, as does {first.name} in {first.origin}. "
                "List each picture once, or add the one that is missing.",
            )
            continue
        try:
            header = read_header(path)
        except InputError as error:
            problems.append(Problem("error", "unreadable-picture", str(error)))
            continue
        if entry.size and entry.size != header[:2] and not _is_sideways(entry, header):
            refuse(
                "size-mismatch",
                entry,
                f"gives the size of {path} as {entry.size[0]:g} x {entry.size[1]:g}, but it is "
                f"{header.width} x {header.height}. Use the pictures that were labelled, or "
                "export the labels again.",
            )
            continue
        found[index] = path, header
    return found


def _is_sideways(entry: Entry, header: Header) -> bool:
    """Whether the stated size proves that the tool showed the picture without its rotation."""
    return header.orientation >= 5 and header[:2] != entry.size == header[1::-1]


def _turns(
    entries: list[Entry], found: dict[int, tuple[Path, Header]], problems: list[Problem]
) -> NDArray[np.int64]:
    """Return for each entry the EXIF orientation that its boxes still need.

    A half turn or a square picture leaves the size as it is. Such a picture follows the others
    of the set, since one tool drew on them all.
    """
    turns = np.ones(len(entries), np.int64)
    evidence, unsure = set(), []
    for index, (_, header) in found.items():
        if header.orientation >= 5 and entries[index].size and header.width != header.height:
            sideways = _is_sideways(entries[index], header)
            evidence.add(sideways)
            turns[index] = header.orientation if sideways else 1
        elif header.orientation > 1 and entries[index].origin != found[index][0]:
            unsure.append(index)
    if evidence == {True}:
        turns[unsure] = [found[index][1].orientation for index in unsure]
    elif unsure and evidence != {False}:
        message = (
            f"{len(unsure)} picture(s), such as {found[unsure[0]][0]}, have an EXIF rotation, and "
            "the labels do not say whether it was applied. Boxes are taken as drawn on the "
            "upright picture; confirm that with `check --sheet`."
        )
        problems.append(Problem("warning", "rotation-assumed", message))
    return turns


def _turn_upright(boxes: np.ndarray, orientation: int, extent: np.ndarray) -> np.ndarray:
    """Move boxes from the stored picture to the upright one, whose size is `extent`."""
    if orientation >= 5:
        boxes = boxes[:, [1, 0, 3, 2]]
    if orientation in (2, 3, 6, 7):
        boxes[:, [0, 2]] = extent[:, :1] - boxes[:, [2, 0]]
    if orientation in (3, 4, 7, 8):
        boxes[:, [1, 3]] = extent[:, 1:2] - boxes[:, [3, 1]]
    return boxes


def _vet(
    boxes: np.ndarray, limits: np.ndarray, draft: Draft, problems: list[Problem]
) -> NDArray[np.bool_]:
    """Report boxes that are inside out, empty or off the picture; return which are usable."""
    x1, y1, x2, y2 = boxes.T
    width, height = limits[:, 0], limits[:, 1]
    known = width > 0
    inverted = ~((x2 >= x1) & (y2 >= y1))  # NaN too
    empty = ~inverted & ((x2 - x1 < 1e-6) | (y2 - y1 < 1e-6))
    sound = known & ~inverted & ~empty
    outside = sound & ((x1 >= width) | (y1 >= height) | (x2 <= 0) | (y2 <= 0))
    overhang = np.maximum.reduce([-x1, -y1, x2 - width, y2 - height])
    over_edge = sound & ~outside & (overhang > _EDGE_SLACK)
    species = list(draft.species)

    def describe(row: int) -> str:
        entry = draft.entries[draft.owners[row]]
        corners = ", ".join(f"{value:g}" for value in boxes[row])
        size = f" ({width[row]:g} x {height[row]:g})" if known[row] else ""
        name = species[draft.labels[row]]
        return f"{entry.origin}: the {name} box ({corners}) in {entry.name}{size}"

    for rows, (severity, kind, text) in (
        (inverted, _INVERTED),
        (outside, _OUTSIDE),
        (empty, _EMPTY),
        (over_edge, _OVER_EDGE),
    ):
        problems += (
            Problem(severity, kind, f"{describe(row)} {text}")
            for row in np.flatnonzero(rows).tolist()
        )
    return sound & ~outside


_INVERTED = Problem(
    "error", "inverted-box", "has a negative width or height. Check the order of its numbers."
)
_OUTSIDE = Problem("error", "box-outside", "lies outside the picture. Correct or remove it.")
_EMPTY = Problem("warning", "empty-box", "is empty, and is left out.")
_OVER_EDGE = Problem("warning", "box-over-edge", "is partly outside the picture, and is clipped.")
