"""Tables of boxes in CSV: find the separator and the layout, and enter the rows.

A layout (`columns`, `automl`, `viame`) turns the cells of each row into a `Record`.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mmfs_marine.io.labels import automl, columns, viame
from mmfs_marine.io.labels.draft import LARGEST_FRACTION, Draft, Entry, NotLabelsError
from mmfs_marine.io.labels.records import Layout, Record
from mmfs_marine.io.labels.text import number, read_text
from mmfs_marine.structures import InputError

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_TABLE = 100
# A title or a note fills fewer cells than a row of boxes or its header.
_TITLE_CELLS = 3
# Exports, ours too, put an apostrophe before text that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=\s*[-=+@])")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


def read(path: Path, draft: Draft) -> str:
    """Add a table to the draft, and return the name of its format."""
    text = read_text(path)
    for separator in _SEPARATORS:
        if found := _find_layout(text, separator, path):
            first_line, layout = found
            records = [
                record
                for line, cells in _rows(text, separator, path)
                if line >= first_line and (record := layout.parse(cells, f"{path}, line {line}"))
            ]
            _enter(records, layout, path, draft)
            return layout.name
    raise NotLabelsError(
        f"{path}: is not VIAME or AutoML CSV, and no header row names the picture, the species "
        "and a box. Use the header file,species,x1,y1,x2,y2."
    )


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, with their line numbers."""
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Look for a quote that is not closed."
        ) from error


def _find_layout(text: str, separator: str, path: Path) -> tuple[int, Layout] | None:
    only_titles_above = True
    for line, cells in islice(_rows(text, separator, path), _ROWS_ABOVE_TABLE):
        if layout := columns.recognise(cells, f"{path}, line {line}"):
            return line, layout
        # Under an unknown header, columns that look like these formats may mean anything.
        if only_titles_above and (layout := viame.recognise(cells) or automl.recognise(cells)):
            return line, layout
        if sum(map(bool, cells)) > _TITLE_CELLS and not cells[0].startswith("#"):
            only_titles_above = False
    return None


def _enter(records: list[Record], layout: Layout, path: Path, draft: Draft) -> None:
    boxes = [[number(cell, record.where) for cell in record.box] for record in records]
    fractions = all(value <= LARGEST_FRACTION for box in boxes for value in box)
    if not fractions:
        _refuse_doubtful_pixels(records, boxes)
    owners: dict[object, int] = {}
    for record, box in zip(records, boxes, strict=True):
        key = _GUARD.sub("", record.picture).strip(), record.split
        if not key[0]:
            raise InputError(f"{record.where}: names no picture. Fill that cell in on every row.")
        if key not in owners:
            entry = Entry(key[0], path, record.size, fractions, record.split)
            owners[key] = draft.add_picture(entry)
        if box:
            label = draft.add_species(_GUARD.sub("", record.species), record.where)
            draft.add_box(owners[key], label, layout.to_xyxy(box), record.ignored)
    if fractions and layout.doubt:
        raise InputError(f"{path}: {layout.doubt}")
    if unsure := sum(record.score < 1 for record in records):
        draft.warn(
            "scored-boxes",
            f"{path}: {unsure} boxes have a score under 1, so a model may have found them. All "
            "are read as true animals; remove those that are not.",
        )


def _refuse_doubtful_pixels(records: list[Record], boxes: list[list[float]]) -> None:
    """Refuse rows of fractions among pixels, and 1,234 where it may mean either number."""
    largest = max(range(len(boxes)), key=lambda row: max(boxes[row], default=0))
    for record, box in zip(records, boxes, strict=True):
        if box and 0 < max(box) <= 1 and any(value % 1 for value in box):
            raise InputError(
                f"{record.where}: is in fractions of the picture, but "
                f"{records[largest].where} is in pixels. Use one unit throughout."
            )
    for mark in ".,":
        marked = [(r.where, cell.strip()) for r in records for cell in r.box if mark in cell]
        if 0 < len(marked) < sum(map(len, boxes)) and all(
            _MAYBE_THOUSANDS.fullmatch(cell) for _, cell in marked
        ):
            raise InputError(
                f"{marked[0][0]}: {marked[0][1]} may have a decimal mark or a thousands separator. "
                "Write numbers without thousands separators, and with other than three decimals."
            )
