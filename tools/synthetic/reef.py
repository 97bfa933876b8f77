"""Draw the synthetic reef survey of `make demo` and the tests: python tools/synthetic/reef.py OUT

Its three species are not among those of base training.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from creatures import draw_creature, noise
from PIL import Image, ImageFilter

WIDTH, HEIGHT, CELL = 480, 360, 120
SPECIES_SEEDS = {"sea star": 1000, "urchin": 1029, "sea cucumber": 1009}
SAND = ((1, 4), (5, 5), (30, 10))  # the grain and the depth of each layer of noise


def draw_scene(rng: np.random.Generator) -> tuple[Image.Image, list[tuple[object, ...]]]:
    """Return a sea floor with one or two animals of each species, and their names and boxes."""
    shade = sum(depth * noise(rng, grain, (HEIGHT, WIDTH, 1)) for grain, depth in SAND)
    picture = Image.fromarray((shade + np.array([96, 150, 146])).clip(0, 255).astype(np.uint8))
    cells = [(x, y) for x in range(0, WIDTH, CELL) for y in range(0, HEIGHT, CELL)]
    names = [name for name in SPECIES_SEEDS for _ in range(rng.integers(1, 3))]
    rows: list[tuple[object, ...]] = []
    for name, cell in zip(names, rng.permutation(cells), strict=False):
        animal = draw_creature(SPECIES_SEEDS[name], rng).rotate(rng.uniform(0, 360), expand=True)
        animal = animal.crop(animal.getbbox())
        animal.thumbnail((int(rng.integers(50, 100)),) * 2)
        x, y = (cell + rng.integers(0, CELL - np.array(animal.size))).tolist()
        picture.paste(animal, (x, y), animal)
        rows.append((name, x, y, x + animal.width, y + animal.height))
    return picture.filter(ImageFilter.GaussianBlur(0.5)), rows


def main(out: Path) -> None:
    rng = np.random.default_rng(0)
    for part, count in (("supports", 4), ("survey", 6)):
        (out / part).mkdir(parents=True, exist_ok=True)
        with (out / part / "boxes.csv").open("w", newline="", encoding="utf-8") as stream:
            table = csv.writer(stream, lineterminator="\n")
            table.writerow(["file", "species", "x1", "y1", "x2", "y2"])
            for name in (f"{part}_{number}.jpg" for number in range(count)):
                picture, rows = draw_scene(rng)
                picture.save(out / part / name, quality=85)
                table.writerows((name, *row) for row in rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
