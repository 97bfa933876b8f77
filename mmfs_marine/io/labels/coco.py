"""COCO JSON, as COCO, Roboflow, CVAT, Label Studio and BIIGLE write it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from mmfs_marine.io.labels.draft import Draft, Entry, enclose, stated_size
from mmfs_marine.io.labels.text import parse_json
from mmfs_marine.structures import InputError

Id = int | str


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int
    supercategory: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    # Outlines are most of a file, and are needed only where the box is absent.
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read(text: str, path: Path, draft: Draft) -> None:
    """Add a COCO file to the draft."""
    file = parse_json(text, _File, path)
    boxes = file.annotations
    _require_unique(file.images, "pictures", path)
    _require_unique(file.categories, "categories", path)

    names = {category.id: str(category.name) for category in file.categories}
    if _starts_with_parent(file):
        del names[file.categories[0].id]
    labels = draft.declare_species(names, path)
    owners = {
        image.id: draft.add_picture(
            Entry(image.file_name, path, stated_size(image.width, image.height))
        )
        for image in file.images
    }
    draft.owners += _look_up([box.image_id for box in boxes], owners, "image_id", path)
    draft.labels += _look_up([box.category_id for box in boxes], labels, "category_id", path)
    draft.ignored += [bool(box.iscrowd or box.ignore) for box in boxes]

    xywh = [box.bbox if box.bbox and len(box.bbox) == 4 else _outline(box, path) for box in boxes]
    corners = np.fromiter(chain.from_iterable(xywh), np.float64, 4 * len(xywh)).reshape(-1, 4)
    with np.errstate(all="ignore"):
        corners[:, 2:] += corners[:, :2]
    draft.corners += corners.ravel().tolist()


def _starts_with_parent(file: _File) -> bool:
    """Roboflow lists the project itself first, without boxes, as the parent of every species."""
    if not any(other.supercategory == file.categories[0].name for other in file.categories[1:]):
        return False
    used = {box.category_id for box in file.annotations}
    return str(file.categories[0].id) not in map(str, used)


def _require_unique(items: Sequence[_Image | _Category], what: str, path: Path) -> None:
    for item_id, count in Counter(str(item.id) for item in items).most_common(1):
        if count > 1:
            raise InputError(f"{path}: {count} {what} have the id {item_id}. Give each its own.")


def _look_up(ids: list[Id], known: dict[Id, int], key: str, path: Path) -> list[int]:
    by_text = {str(item_id): index for item_id, index in known.items()}
    try:
        table = {item_id: by_text[str(item_id)] for item_id in dict.fromkeys(ids)}
    except KeyError as error:
        raise InputError(
            f"{path}: an annotation has the {key} {error.args[0]}, which the file does not list. "
            "Add it, or remove the annotation."
        ) from error
    return list(map(table.__getitem__, ids))


def _outline(box: _Annotation, path: Path) -> tuple[float, ...]:
    """Return x, y, width and height of an annotation that has polygons in place of a box."""
    try:
        polygons = msgspec.json.decode(box.segmentation, type=list[list[float]])
    except msgspec.DecodeError:
        polygons = []
    points = list(chain.from_iterable(polygons))
    if box.bbox or not points or len(points) % 2:
        raise InputError(
            f"{path}: an annotation of image_id {box.image_id} needs a bbox of four numbers "
            "(x, y, width, height) or a polygon. Correct it."
        )
    x1, y1, x2, y2 = enclose(points[::2], points[1::2])
    return x1, y1, x2 - x1, y2 - y1
