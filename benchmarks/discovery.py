"""Accuracy and speed of discovery without labels.

    python benchmarks/discovery.py DATA [--parts objects speed species] [--second-stage WORK_DIR]

DATA holds ecssd/, voc100/ and fish_families/. CorLoc is the share of pictures whose first box
has an IoU of 0.5 with a true one. `--second-stage` scores a run of
configs/discovery_second_stage.py, and fits from its heads with and without boxes.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.linalg
import torch
from PIL import Image
from timing import seconds
from torchvision.ops import box_iou

from mmfs_marine.detector import load_detector
from mmfs_marine.discovery.cut import affinities, second_eigenpair
from mmfs_marine.discovery.objects import ObjectFinder
from mmfs_marine.discovery.weak import SpeciesNamer, box_supports
from mmfs_marine.evaluation import score
from mmfs_marine.fitting import fit
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.backbone import fit_to_tokens
from mmfs_marine.structures import LabelledPicture, LabelledSet
from mmfs_marine.subsets import with_species

LARGER_SPECIES = (0, 2, 5, 8, 9, 10, 11)
CPU = torch.device("cpu")


def hits(box_xyxy: np.ndarray, picture: LabelledPicture) -> np.ndarray:
    """Which true boxes, ignored ones last, a box matches."""
    truth = np.concatenate([picture.boxes_xyxy, picture.ignored_xyxy])
    return (box_iou(torch.from_numpy(box_xyxy)[None], torch.from_numpy(truth))[0] >= 0.5).numpy()


def corloc(find, dataset: LabelledSet) -> float:
    """`find` returns a picture's boxes, best first."""
    pictures = [p for p in dataset.pictures if len(p.labels) + len(p.ignored_labels)]
    found = (find(read_picture(picture.path))[:1] for picture in pictures)
    pairs = zip(found, pictures, strict=True)
    return 100 * np.mean([any(hits(box, p).any() for box in boxes) for boxes, p in pairs])


def saliency_iou(finder: ObjectFinder, ecssd: Path, most: int) -> float:
    overlaps = []
    for path in sorted(ecssd.glob("images/*")):
        truth = Image.open(ecssd / f"masks/{path.stem}.png").convert("L")
        found = np.zeros(truth.size[::-1], bool)
        for one in finder(read_picture(path), most):
            found |= np.array(Image.fromarray(one.mask).resize(truth.size))
        salient = np.array(truth) > 127
        overlaps.append((found & salient).sum() / (found | salient).sum())
    return 100 * np.mean(overlaps)


def objects(data: Path) -> None:
    sets = {"voc100": "voc100/coco_format_v1", "fish": "fish_families/valid"}
    sets = {name: read_labels(data / place) for name, place in sets.items()}
    for method, most in (("tokencut", 1), ("saliency", 3)):
        for sharpen in (False, True):
            finder = ObjectFinder(method, sharpen=sharpen)
            cells = [f"ECSSD IoU {saliency_iou(finder, data / 'ecssd', most):.1f}"]
            for name, dataset in sets.items():
                share = corloc(lambda px, f=finder: [o.box_xyxy for o in f(px)], dataset)
                cells.append(f"CorLoc {name} {share:.1f}")
            print(f"{method}, {'with' if sharpen else 'no'} solver:", ", ".join(cells), flush=True)


def speed(data: Path) -> None:
    cache = os.environ.pop("MMFS_MARINE_CACHE")
    pixels = read_picture(min(data.glob("ecssd/images/*")))
    for method in ("tokencut", "saliency"):
        plain, sharp = ObjectFinder(method, sharpen=False), ObjectFinder(method)
        backbone, resized = plain.backbone, plain.backbone.resize(pixels)
        alone = seconds(backbone, resized, CPU)
        ratios = [seconds(finder, pixels, 3) / alone for finder in (plain, sharp)]
        print(f"{method}: backbone {alone:.2f} s; x {ratios[0]:.2f}, with solver x {ratios[1]:.2f}")
    keys = ObjectFinder("tokencut").backbone._compute(fit_to_tokens(pixels, 3000, 16, 9), CPU)
    weights = affinities(keys.flatten(0, 1), 0.2)
    degrees = np.diag(weights.sum(1).numpy())
    dense = seconds(scipy.linalg.eigh, degrees - weights.numpy(), degrees, subset_by_index=[1, 1])
    ours = seconds(second_eigenpair, weights)
    print(f"Eigenvector at {len(weights)} tokens: {ours:.3f} s; scipy's dense solver {dense:.2f} s")
    os.environ["MMFS_MARINE_CACHE"] = cache


def ten_of_each(data: Path) -> LabelledSet:
    """Up to ten training pictures that show each species alone."""
    train = read_labels(data / "fish_families/train")
    shuffled = np.random.default_rng(0).permutation(np.array(train.pictures))
    groups = [
        [p for p in shuffled if set(p.labels) == {label}][:10]
        for label in range(len(train.species))
    ]
    drawn = LabelledSet(train.species, tuple(p for group in groups for p in group))
    return with_species(drawn, [s for s, group in zip(train.species, groups, strict=True) if group])


def without_boxes(dataset: LabelledSet) -> LabelledSet:
    pictures = (
        replace(
            p, boxes_xyxy=np.float32([[0, 0, p.width, p.height]]), labels=p.labels[:1], unboxed=True
        )
        for p in dataset.pictures
    )
    return LabelledSet(dataset.species, tuple(pictures))


def species(data: Path) -> None:
    finder, valid = ObjectFinder(), read_labels(data / "fish_families/valid")
    namer, right = SpeciesNamer(without_boxes(ten_of_each(data)), finder), []
    for picture in (p for p in valid.pictures if len(p.labels)):
        (found,) = finder(read_picture(picture.path))
        named = np.array(valid.species)[picture.labels] == namer(found)
        right.append((named.any(), (named & hits(found.box_xyxy, picture)).any()))
    shares = 100 * np.mean(right, 0)
    print(f"{len(namer.species)} species: named {shares[0]:.1f}%, with box {shares[1]:.1f}%")


def second_stage(data: Path, folder: Path) -> None:
    detector = load_detector(folder / "model.safetensors")
    share = corloc(lambda px: detector(px).boxes_xyxy, read_labels(data / "fish_families/valid"))
    print(f"Second stage: CorLoc fish {share:.1f}", flush=True)


def supports(data: Path, base: Path) -> None:
    valid = read_labels(data / "fish_families/valid")
    names = [valid.species[label] for label in LARGER_SPECIES]
    boxed, valid = (
        LabelledSet(part.species, tuple(p for p in part.pictures if len(p.labels)))
        for part in (with_species(ten_of_each(data), names), with_species(valid, names))
    )
    # The shipped heads trained on this set's labels, so they must play no part.
    options = {"model.base_weights": None, "model.backbone.tokens": 768}
    for name, given in (("boxed", boxed), ("unboxed", box_supports(without_boxes(boxed)))):
        with tempfile.TemporaryDirectory() as folder:
            fit(given, Path(folder, "model"), base=base, options=options)
            detector = load_detector(Path(folder, "model"))
        found = [detector(read_picture(picture.path)) for picture in valid.pictures]
        print(f"{name}: AP {score(valid, found, detector.thresholds).overall.ap:.1f}", flush=True)


PARTS = {"objects": objects, "speed": speed, "species": species}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--second-stage", type=Path, metavar="WORK_DIR")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("MMFS_MARINE_CACHE", cache)
        for part in args.parts:
            PARTS[part](args.data)
        if args.second_stage:
            second_stage(args.data, args.second_stage)
            supports(args.data, args.second_stage / "latest.pth")


if __name__ == "__main__":
    main()
