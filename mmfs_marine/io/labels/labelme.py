"""LabelMe JSON: one file a picture."""

import math
from pathlib import Path

import msgspec

from mmfs_marine.io.labels.draft import IGNORE_FLAGS, Draft, Entry, enclose, stated_size
from mmfs_marine.io.labels.text import parse_json
from mmfs_marine.structures import InputError

_WITH_AREA = (None, "rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, bool] | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: float | None = None
    image_height: float | None = None


def read(text: str, path: Path, draft: Draft) -> None:
    """Add a LabelMe file to the draft. Shapes of one label and group are one animal."""
    file = parse_json(text, _File, path)
    size = stated_size(file.image_width, file.image_height)
    owner = draft.add_picture(Entry(file.image_path, path, size, alias=str(path.with_suffix(""))))
    animals: dict[object, list[_Shape]] = {}
    for index, shape in enumerate(file.shapes):
        shape.shape_type = shape.shape_type and shape.shape_type.strip().lower()
        if shape.shape_type not in (*_WITH_AREA, *_WITHOUT_AREA):
            raise InputError(
                f"{path}: the shape type {shape.shape_type!r} is unknown. Draw a rectangle or a "
                "polygon."
            )
        if shape.shape_type in _WITHOUT_AREA or shape.label in ("__ignore__", "_background_"):
            draft.leave_out(path, f"{shape.shape_type} labelled {shape.label}")
        else:
            key = index if shape.group_id is None else (shape.label, shape.group_id)
            animals.setdefault(key, []).append(shape)
    for shapes in animals.values():
        xs, ys = zip(*(point for shape in shapes for point in _outline(shape, path)), strict=True)
        label = draft.add_species(shapes[0].label, path)
        draft.add_box(owner, label, enclose(xs, ys), any(map(_is_ignored, shapes)))


def _outline(shape: _Shape, path: Path) -> list[tuple[float, float]]:
    if len(shape.points) < 2:
        raise InputError(f"{path}: a {shape.label} shape has fewer than two points. Draw it again.")
    if shape.shape_type != "circle":
        return shape.points
    (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
    return [(x - radius, y - radius), (x + radius, y + radius)]


def _is_ignored(shape: _Shape) -> bool:
    flags = (shape.flags or {}).items()
    return bool(shape.difficult) or any(on and name.lower() in IGNORE_FLAGS for name, on in flags)
