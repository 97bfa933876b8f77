"""Google AutoML CSV: an optional set, the picture, the species, and two or four corners."""

from collections.abc import Sequence

from mmfs_marine.io.labels.draft import enclose, split_named
from mmfs_marine.io.labels.records import Layout, Record
from mmfs_marine.structures import InputError

_SETS = frozenset({"", "train", "training", "validate", "validation", "test", "unassigned"})


def recognise(cells: list[str]) -> Layout | None:
    """Return the layout if this row is one of AutoML's."""
    has_set = cells[0].strip().lower() in _SETS
    row = cells[has_set:]
    in_cloud = bool(row) and row[0].startswith("gs://")
    has_gap = len(row) == 8 and not row[4] and not row[5]
    is_picture = bool(row) and "." in row[0]
    if (len(row) in (1, 8, 10) and (in_cloud or (cells[0] and has_set and is_picture))) or (
        has_gap and is_picture
    ):
        return Layout("AutoML CSV", _parse, _to_xyxy)
    return None


def _parse(cells: list[str], where: str) -> Record:
    has_set = cells[0].strip().lower() in _SETS
    picture, species, *points = [*cells[has_set:], "", ""][: max(2, len(cells) - has_set)]
    if len(points) == 6 and not "".join(points[2:4]).strip():
        del points[2:4]
    elif len(points) != 8 and (points or species):
        raise InputError(
            f"{where}: an AutoML box is x1,y1,,,x2,y2,, or the x,y of four corners. Correct it."
        )
    return Record(where, picture, species, points, split=split_named(cells[0]) if has_set else None)


def _to_xyxy(points: Sequence[float]) -> Sequence[float]:
    return points if len(points) == 4 else enclose(points[::2], points[1::2])
