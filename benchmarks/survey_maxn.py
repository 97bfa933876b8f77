"""How often MaxN is exact, on synthetic video of real cut-outs that cross, hide and return.

    python benchmarks/survey_maxn.py SUPPORTS CAST --out DIR

Both are folders that tools/synthetic/cut_out.py made of different pictures; SUPPORTS may instead be
a model file. In one sampled frame of each video all its animals are apart and in full view, so the
true MaxN is their number.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmfs_marine.io.video import Frame, write_video
from mmfs_marine.structures import Detector, LabelledPicture, LabelledSet
from mmfs_marine.survey import detect

RATE, FPS = 10, 2
COLUMNS, ROWS = 4, 3
"""The video is this many cells, and a cut-out fits in one. A rock fills the last column."""

CutOuts = Mapping[str, Sequence[Image.Image]]


def cut_outs(folder: Path, cell: int) -> CutOuts:
    """Read each species' cut-outs, at seven tenths of a cell."""
    found: dict[str, list[Image.Image]] = {}
    for path in sorted(folder.glob("*/*.png")):
        fitted = ImageOps.contain(Image.open(path), (cell * 7 // 10,) * 2)
        found.setdefault(path.parent.name, []).append(fitted)
    return found


def empty_water(cell: int, random: np.random.Generator) -> Image.Image:
    shades = np.array([30, 70, 90]) + random.normal(0, 6, (ROWS * 3, COLUMNS * 3, 1))
    size = (COLUMNS * cell, ROWS * cell)
    return Image.fromarray(shades.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def stills(animals: CutOuts, cell: int, folder: Path) -> LabelledSet:
    """Supports from the same camera: each cut-out once, three to a picture."""
    random, pictures = np.random.default_rng(0), []
    cast = [(label, cut) for label, cuts in enumerate(animals.values()) for cut in cuts]
    for group in np.array_split(random.permutation(len(cast)), len(cast) // 3):
        picture, boxes = empty_water(cell, random), []
        for index, place in zip(group, random.permutation(COLUMNS * ROWS).tolist(), strict=False):
            cut, x, y = cast[index][1], place % COLUMNS * cell + 20, place // COLUMNS * cell + 20
            picture.paste(cut, (x, y), cut)
            boxes.append([x, y, x + cut.width, y + cut.height])
        picture.save(path := folder / f"support_{len(pictures)}.jpg")
        labels = np.array([cast[index][0] for index in group])
        pictures.append(LabelledPicture(path, *picture.size, np.float32(boxes), labels))
    return LabelledSet(tuple(animals), tuple(pictures))


def film(
    cast: Sequence[Image.Image], cell: int, seconds: int, random: np.random.Generator
) -> Iterator[Frame]:
    """Start each animal in a cell of its own at a random sample, and swing it to and fro."""
    water = empty_water(cell, random)
    rock = Image.new("RGB", (cell, water.height), (45, 52, 56))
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
        picture.paste(rock, (water.width - cell, 0))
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
    from mmfs_marine.fitting import fit

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("supports", type=Path)
    parser.add_argument("cast", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--videos", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    cell = 200
    animals, model = cut_outs(args.cast, cell), args.supports
    if args.supports.is_dir():
        model = args.out / "model.safetensors"
        fit(stills(cut_outs(args.supports, cell), cell, args.out), model)
    print("Cut-outs:", {species: len(cuts) for species, cuts in animals.items()})
    options = {"cell": cell, "videos": args.videos, "seconds": args.seconds, "seed": args.seed}
    pairs = measure(load_detector(model), animals, args.out, **options)
    for video, species, true, counted in pairs:
        if true != counted:
            print(f"{video} {species}: {counted} counted, {true} there")
    for name, chosen in (("all pairs", pairs), ("species present", [p for p in pairs if p[2]])):
        exact = sum(true == counted for *_, true, counted in chosen)
        print(f"Exact, {name}: {exact} of {len(chosen)} ({exact / len(chosen):.0%})")


if __name__ == "__main__":
    main()
