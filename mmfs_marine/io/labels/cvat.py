"""CVAT's own XML, "CVAT for images 1.1"."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from mmfs_marine.io.labels.draft import (
    IGNORE_FLAGS,
    Draft,
    Entry,
    enclose,
    split_named,
    stated_size,
)
from mmfs_marine.io.labels.text import flag, number
from mmfs_marine.structures import InputError

_NUMBERS = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "mask": ("left", "top", "width", "height"),
}


def read(root: Element, path: Path, draft: Draft) -> None:
    """Add a CVAT file to the draft."""
    if root.find("track") is not None:
        raise InputError(
            f'{path}: holds tracks of a video. Export the task as "CVAT for images", with its '
            "pictures."
        )
    for label in root.iterfind("meta/*/labels/label"):
        if label.findtext("type", "").strip() != "tag":
            draft.add_species(label.findtext("name", ""), path)
    for image in root.iterfind("image"):
        name, subset = image.get("name", ""), image.get("subset", "")
        where = f"{path}, picture {name}"
        size = stated_size(*(number(image.get(side, "0"), where) for side in ("width", "height")))
        # A project's export keeps each subset's pictures in a folder of that name.
        entry = Entry(name, path, size, split=split_named(subset), alias=f"{subset}/{name}")
        owner = draft.add_picture(entry)
        for shape in image:
            if shape.tag in _NUMBERS or shape.tag == "polygon":
                species = draft.add_species(shape.get("label", ""), where)
                draft.add_box(owner, species, _box(shape, where), _is_ignored(shape, where))
            elif shape.tag != "tag":
                draft.leave_out(where, f"{shape.tag} labelled {shape.get('label')}")


def _box(shape: Element, where: str) -> tuple[float, float, float, float]:
    if shape.tag == "polygon":
        points = [point.partition(",") for point in shape.get("points", "").split(";")]
        return enclose([number(p[0], where) for p in points], [number(p[2], where) for p in points])
    a, b, c, d = (number(shape.get(key), f"{where}, {key}") for key in _NUMBERS[shape.tag])
    if shape.tag == "mask":
        return a, b, a + c, b + d
    angle = math.radians(number(shape.get("rotation", "0"), f"{where}, rotation"))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y = a, b
        reach_x, reach_y = math.hypot(c * cos, d * sin), math.hypot(c * sin, d * cos)
    else:
        x, y, half_width, half_height = (a + c) / 2, (b + d) / 2, (c - a) / 2, (d - b) / 2
        reach_x = half_width * cos + half_height * sin
        reach_y = half_width * sin + half_height * cos
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y


def _is_ignored(shape: Element, where: str) -> bool:
    return any(
        flag(attribute.text, f"{where}, attribute {attribute.get('name')}")
        for attribute in shape.iterfind("attribute")
        if attribute.get("name", "").lower() in IGNORE_FLAGS
    )
