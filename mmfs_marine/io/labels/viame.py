"""VIAME CSV: track, picture, frame, four corners, score, length, then species and score pairs."""

import re

from mmfs_marine.io.labels.records import Layout, Record
from mmfs_marine.io.labels.text import number
from mmfs_marine.structures import InputError

_FIXED_COLUMNS = 9
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_VIDEO_FRAME = re.compile(r"[\d:.,]*[:.,]\d+|.*\.(mp4|mov|avi|mkv|mpe?g|m4v|mts)|", re.IGNORECASE)


def recognise(cells: list[str]) -> Layout | None:
    """Return the layout if this row is VIAME's first comment or one of its boxes."""
    numbers = [bool(_NUMBER.fullmatch(cell.strip())) for cell in cells[:_FIXED_COLUMNS]]
    # One damaged cell is let through, so that the error can name it.
    is_box = len(numbers) == _FIXED_COLUMNS and numbers[0] and numbers[2:].count(False) <= 1
    if is_box or cells[0].lower().startswith("# 1: detection or track"):
        return Layout("VIAME CSV", _parse)
    return None


def _parse(cells: list[str], where: str) -> Record | None:
    if cells[0].startswith("#"):
        return None
    if len(cells) < _FIXED_COLUMNS:
        raise InputError(
            f"{where}: has {len(cells)} columns, where VIAME CSV has {_FIXED_COLUMNS} or more. "
            "Complete the row, or start it with # if it is a comment."
        )
    if _VIDEO_FRAME.fullmatch(cells[1].strip()):
        raise InputError(
            f"{where}: labels a frame of a video, not a picture file. Export the frames as "
            "pictures, with their names in the second column."
        )
    number(cells[2], where)  # Text in the frame's place means that this is some other table.
    # Outlines, keypoints and attributes follow the pairs, each marked as in "(poly) 1 2 ...".
    pairs = [cell for cell in cells[_FIXED_COLUMNS:] if not re.match(r"\([-+a-z]+\) ", cell)]
    if len(pairs) % 2:
        raise InputError(
            f"{where}: from the tenth column on, each species needs a score after it. Add it, "
            "and put quotes around any cell that holds a comma."
        )
    scores = {
        name: number(score, where) for name, score in zip(pairs[::2], pairs[1::2], strict=True)
    }
    species = max(scores, key=scores.__getitem__, default="unknown")
    return Record(where, cells[1], species, cells[3:7], score=number(cells[7], where))
