"""The synthetic reef survey, and small sets cut from it."""

import csv
from pathlib import Path

from PIL import Image

from mmfs_marine.io.labels import read_labels

ROOT = Path(__file__).parents[1]
SUPPORTS, SURVEY = ROOT / "data/reef/supports", ROOT / "data/reef/survey"
SPECIES = ("sea star", "urchin", "sea cucumber")


def rows_of(folder):
    """File, species and corners of every box."""
    with (folder / "boxes.csv").open(newline="") as stream:
        return [(file, name, *map(int, box)) for file, name, *box in list(csv.reader(stream))[1:]]


def write_table(path, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("file", "species", "x1", "y1", "x2", "y2"), *rows])
    return path


def one_animal_a_picture(folder, each=2):
    """Write the 120 x 120 cells around the first animals of each species."""
    folder.mkdir()
    rows = []
    for species in SPECIES:
        for file, _, x1, y1, x2, y2 in [row for row in rows_of(SUPPORTS) if row[1] == species][
            :each
        ]:
            x, y, name = x1 // 120 * 120, y1 // 120 * 120, f"{len(rows)}.png"
            Image.open(SUPPORTS / file).crop((x, y, x + 120, y + 120)).save(folder / name)
            rows.append((name, species, x1 - x, y1 - y, x2 - x, y2 - y))
    return read_labels(write_table(folder / "boxes.csv", rows))
