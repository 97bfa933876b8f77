"""How often MaxN is exact, on synthetic video of real cut-outs that cross, hide and return.

    python benchmarks/survey_maxn.py MODEL DATASET --out DIR

DATASET gives the cut-outs, and must not hold the model's supports. Each cut-out is a labelled
box with a soft edge. In one sampled frame of each video all its animals are apart and in full
view, so the true MaxN is their number.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.io.video import Frame, write_video
from mmfs_marine.structures import Detector
from mmfs_marine.survey import detect

RATE, FPS = 10, 2
COLUMNS, ROWS = 4, 3
"""The video is this many cells, and a cut-out fits in one. A rock fills the last column."""

CutOuts = Mapping[str, Sequence[Image.Image]]


def cut_outs(dataset: Path, cell: int) -> CutOuts:
    """Cut out each animal that is 100 pixels long or more, whole, and clear of the others."""
    labelled = read_labels(dataset)
    found: dict[str, list[Image.Image]] = {}
    for picture in labelled.pictures:
        boxes = picture.boxes_xyxy
        for box, label in zip(boxes, picture.labels, strict=True):
            length = max(box[2:] - box[:2])
            around = box + 0.12 * length * np.array([-1, -1, 1, 1])
            touching = ((boxes[:, :2] < around[2:]) & (boxes[:, 2:] > around[:2])).all(1).sum()
            whole = min(around[:2]) >= 0 and all(around[2:] <= (picture.width, picture.height))
            if length >= 100 and touching == 1 and whole:
                cut = Image.fromarray(read_picture(picture.path)).crop(around.tolist())
                cut.thumbnail((cell, cell))
                rim = max(cut.size) // 20
                mask = Image.new("L", cut.size)
                mask.paste(255, (rim, rim, cut.width - rim, cut.height - rim))
                cut.putalpha(mask.filter(ImageFilter.GaussianBlur(rim / 2)))
                found.setdefault(labelled.species[label], []).append(cut)
    return found


def film(
    cast: Sequence[Image.Image], cell: int, seconds: int, random: np.random.Generator
) -> Iterator[Frame]:
    """Start each animal in a cell of its own at a random sample, and swing it to and fro."""
    size = (COLUMNS * cell, ROWS * cell)
    shades = np.array([30, 70, 90]) + random.normal(0, 6, (ROWS * 3, COLUMNS * 3, 1))
    water = Image.fromarray(shades.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    rock = Image.new("RGB", (cell, size[1]), (45, 52, 56))
    places = random.permutation([(x, y) for x in range(COLUMNS - 1) for y in range(ROWS)])
    homes = places[: len(cast)] * cell
    swings = random.choice([-1, 1], homes.shape) * random.uniform(0.5, 1, homes.shape)
    swings *= (2 * cell, cell / 2)
    periods_s = random.uniform(8, 14, homes.shape)
    all_in_view_s = random.integers(seconds * FPS) / FPS
    for number in range(seconds * RATE):
        corners = homes + swings * np.sin(2 * np.pi * (number / RATE - all_in_view_s) / periods_s)
        picture = water.copy()
        for animal, (x, y) in zip(cast, corners.round().astype(int).tolist(), strict=True):
            picture.paste(animal, (x, y), animal)
        picture.paste(rock, (size[0] - cell, 0))
        yield Frame(number, number / RATE, np.array(picture))


def measure(
    detector: Detector,
    animals: CutOuts,
    out: Path,
    *,
    cell: int,
    videos: int,
    seconds: int,
    seed: int,
) -> list[tuple[str, str, int, int]]:
    """Return the video, species, true MaxN and counted MaxN of every pair."""
    random, truth = np.random.default_rng(seed), Counter()
    for name in (f"{number}.mp4" for number in range(videos)):
        cast = []
        for species in random.choice(sorted(animals), random.integers(2, 4), replace=False):
            truth[name, species] = int(random.integers(1, 4))
            choices = random.integers(len(animals[species]), size=truth[name, species])
            cast += [animals[species][choice] for choice in choices]
        write_video(out / "videos" / name, film(cast, cell, seconds, random))
    detect(detector, [out / "videos"], out / "results", model_id="", fps=FPS, progress=True)
    with (out / "results/counts.csv").open(newline="", encoding="utf-8") as counts:
        return [
            (row["file"], row["species"], truth[row["file"], row["species"]], int(row["maxn"]))
            for row in csv.DictReader(counts)
        ]


def main() -> None:
    from mmfs_marine.detector import load_detector

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--videos", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    cell = 200
    animals = cut_outs(args.dataset, cell)
    print("Cut-outs:", {species: len(cuts) for species, cuts in animals.items()})
    options = {"cell": cell, "videos": args.videos, "seconds": args.seconds, "seed": args.seed}
    pairs = measure(load_detector(args.model), animals, args.out, **options)
    for video, species, true, counted in pairs:
        if true != counted:
            print(f"{video} {species}: {counted} counted, {true} there")
    for name, chosen in (("all pairs", pairs), ("species present", [p for p in pairs if p[2]])):
        exact = sum(true == counted for *_, true, counted in chosen)
        print(f"Exact, {name}: {exact} of {len(chosen)} ({exact / len(chosen):.0%})")


if __name__ == "__main__":
    main()
