"""Draw the supports as one picture, a row for each species."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import InputError, LabelledSet

CELL = 128
COLUMNS = 10
_CAPTION = 26
_GAP = 4
_CONTEXT = 1.3


def write_contact_sheet(supports: LabelledSet, path: Path) -> None:
    """Save up to `COLUMNS` boxes of each species, spread over the set, as PNG or JPEG."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: a contact sheet's name must end in .png or .jpg.")
    if path.exists() and any(path.samefile(picture.path) for picture in supports.pictures):
        raise InputError(f"{path}: is one of the dataset's pictures. Choose another name.")
    boxes: dict[int, list[tuple[Path, np.ndarray]]] = defaultdict(list)
    for picture in supports.pictures:
        for label, xyxy in zip(picture.labels.tolist(), picture.boxes_xyxy, strict=True):
            boxes[label].append((picture.path, xyxy))

    row_height = _CAPTION + CELL + _GAP
    size = _GAP + COLUMNS * (CELL + _GAP), max(1, len(supports.species)) * row_height
    sheet = Image.new("RGB", size, "white")
    # Pillow's own font lacks most accents, and Greek and Cyrillic.
    font = ImageFont.truetype(findfont("DejaVu Sans"), 15)
    cells = defaultdict(list)
    for label, name in enumerate(supports.species):
        top, own = label * row_height, boxes[label]
        ImageDraw.Draw(sheet).text((_GAP, top + _GAP), f"{name} ({len(own)})", "black", font)
        for column, at in enumerate(np.linspace(0, len(own) - 1, min(COLUMNS, len(own)))):
            source, xyxy = own[round(at)]
            cells[source].append((xyxy, (_GAP + column * (CELL + _GAP), top + _CAPTION)))
    for source, places in cells.items():
        try:
            image = Image.fromarray(read_picture(source))
        except InputError:
            continue  # Its cells stay empty; the check reports the picture.
        for xyxy, corner in places:
            sheet.paste(_cell(image, xyxy), corner)
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)


def _cell(image: Image.Image, xyxy: np.ndarray) -> Image.Image:
    """Return a square around a box, with the box drawn in."""
    corners = xyxy.reshape(2, 2)
    side = max(8, round(float((corners[1] - corners[0]).max()) * _CONTEXT))
    left, top = np.rint(corners.mean(axis=0) - side / 2).astype(int).tolist()
    cell = image.crop((left, top, left + side, top + side)).resize((CELL, CELL))
    outline = (corners - (left, top)) * CELL / side
    ImageDraw.Draw(cell).rectangle(outline.ravel().tolist(), outline="yellow", width=2)
    return cell
