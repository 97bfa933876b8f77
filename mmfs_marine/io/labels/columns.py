"""Tables whose header names the columns, such as Open Images or ``file,species,x1,y1,x2,y2``."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from mmfs_marine.io.labels.draft import IGNORE_FLAGS, around, split_named, stated_size
from mmfs_marine.io.labels.records import Layout, Record
from mmfs_marine.io.labels.text import flag, number
from mmfs_marine.structures import InputError

# For each role its headings, best first, in lower case and without spaces or punctuation.
_HEADINGS = {
    "picture": "file filename filepath imagepath imagefile imagename imagefilename image picture "
    "photo path img imageid",
    "species": "species speciesname scientificname taxon labelname classname categoryname label "
    "class category concept name",
    "x1": "x1 xmin minx left xtl tlx",
    "y1": "y1 ymin miny top ytl tly",
    "x2": "x2 xmax maxx right xbr brx",
    "y2": "y2 ymax maxy bottom ybr bry",
    "x": "x",
    "y": "y",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "width": "boxwidth w width",
    "height": "boxheight h height",
    "picture_width": "imagewidth imgwidth picturewidth",
    "picture_height": "imageheight imgheight pictureheight",
    "split": "split subset set",
    "score": "score confidence",
}


def _from_corner(box: Sequence[float]) -> Sequence[float]:
    return box[0], box[1], box[0] + box[2], box[1] + box[3]


_CORNERS = ("x1", "y1", "x2", "y2")
_PLAIN = ("x", "y", "width", "height")
_BOXES: dict[tuple[str, ...], Callable[[Sequence[float]], Sequence[float]]] = {
    _CORNERS: tuple,
    ("x1", "y1", "width", "height"): _from_corner,
    ("cx", "cy", "width", "height"): lambda box: around(*box),
    _PLAIN: _from_corner,
}
_PLAIN_DOUBT = (
    "with fractions, x and y may be the box's centre or its top left. Name the columns cx,cy or "
    "x1,y1."
)


def recognise(header: list[str], where: str) -> Layout | None:
    """Return the layout if this row names the columns of a table of boxes."""
    keys = [re.sub(r"^bbox|[\W_]", "", re.sub(r"[(\[].*", "", cell.lower())) for cell in header]
    at = {}
    for role, headings in _HEADINGS.items():
        if heading := next((heading for heading in headings.split() if heading in keys), None):
            at[role] = keys.index(heading)
    box = next((roles for roles in _BOXES if set(roles) <= set(at)), None)
    if box is None:
        return None
    for role in ("picture", "species", *box):
        if role not in at:
            raise InputError(
                f"{where}: no column names the {role}. Head one {_HEADINGS[role].split()[0]!r}."
            )
        if keys.count(keys[at[role]]) > 1:
            raise InputError(f"{where}: two columns are headed {header[at[role]]!r}. Rename one.")
    flags = [index for index, key in enumerate(keys) if key in IGNORE_FLAGS]
    parse = partial(_parse, header, at, box, flags)
    return Layout("CSV", parse, _BOXES[box], _PLAIN_DOUBT if box == _PLAIN else "")


def _parse(
    header: list[str],
    at: dict[str, int],
    roles: tuple[str, ...],
    flags: list[int],
    cells: list[str],
    where: str,
) -> Record | None:
    if cells == header or (len(cells) == 1 and cells[0].startswith("# ")):
        return None
    if len(cells) > len(header):
        raise InputError(
            f"{where}: has {len(cells)} cells under {len(header)} headings. Head every column, "
            "and put quotes around any cell that holds a comma."
        )
    cells = cells + [""] * (len(header) - len(cells))
    row = {role: cells[index] for role, index in at.items()}
    box = [row[role] for role in roles]
    if not (row["species"] + "".join(box)).strip():
        box = []
    return Record(
        where,
        row["picture"],
        row["species"],
        box,
        ignored=any(flag(cells[index], where) for index in flags),
        score=_optional(row.get("score"), 1.0),
        size=_size(row, box if roles == _CORNERS else [], where),
        split=split_named(row["split"]) if "split" in row else None,
    )


def _optional(cell: str | None, default: float) -> float:
    """Return the number in a column that may as well hold words, such as "high" or "NA"."""
    try:
        return number(cell, "") if cell else default
    except InputError:
        return default


def _size(row: dict[str, str], corners: list[str], where: str) -> tuple[float, float] | None:
    if "picture_width" in row or not corners or "width" not in row:
        return stated_size(*(_optional(row.get(f"picture_{s}"), 0) for s in ("width", "height")))
    # Beside corners, width and height are the picture's (TensorFlow, Roboflow) or the box's.
    width, height = (_optional(row.get(side), 0) for side in ("width", "height"))
    x1, y1, x2, y2 = (number(cell, where) for cell in corners)
    of_box = abs(x2 - x1 - width) <= 1 and abs(y2 - y1 - height) <= 1
    return None if of_box else stated_size(width, height)
