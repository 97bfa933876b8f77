"""Show the user the boxes that were chosen for unboxed photographs, and let them be corrected."""

import logging
import os
from itertools import count
from pathlib import Path

from mmfs_marine.discovery.run import MODEL_LABELLED, exported
from mmfs_marine.io.contact_sheet import write_contact_sheet
from mmfs_marine.io.exports import ExportedPicture, write_coco
from mmfs_marine.structures import LabelledSet


def write_chosen_boxes(supports: LabelledSet, model: Path) -> None:
    """Write a contact sheet and a COCO file beside the model, under names that are still free."""
    pictures = tuple(picture for picture in supports.pictures if picture.unboxed)
    if not pictures:
        return
    stems = (f"{model.stem}_boxes{number if number > 1 else ''}" for number in count(1))
    pairs = ((model.with_name(f"{stem}.jpg"), model.with_name(f"{stem}.json")) for stem in stems)
    sheet, coco = next(pair for pair in pairs if not any(path.exists() for path in pair))
    root = os.path.commonpath([picture.path.parent for picture in pictures])
    listed = [
        ExportedPicture(
            p.path.relative_to(root).as_posix(),
            p.width,
            p.height,
            [exported(supports.species[p.labels[0]], p.boxes_xyxy[0], 1)],
        )
        for p in pictures
    ]
    write_coco(coco, supports.species, listed, MODEL_LABELLED)
    write_contact_sheet(LabelledSet(supports.species, pictures), sheet)
    logging.getLogger(__name__).warning(
        "The photographs have no boxes, so boxes were chosen; see %s. To correct them, edit %s "
        "and fit from that file with --images %s.",
        *(sheet, coco, root),
    )
