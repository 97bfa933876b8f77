"""How often an animal of no listed species gets a name.

    python benchmarks/unlisted.py AQUARIUM [--steps N] [--pairs N]

Each run leaves two species out of the 10-shot supports; their boxes become ignored regions. An
animal counts as named where a detection over its threshold has an IoU of 0.5 with it.
"""

import argparse
import os
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from mmfs_marine.detector import load_detector
from mmfs_marine.fitting import fit
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import Detector, LabelledSet
from mmfs_marine.subsets import with_species


def share_named(detector: Detector, unlisted: LabelledSet) -> float:
    named = []
    for picture in (p for p in unlisted.pictures if len(p.labels)):
        found = detector(read_picture(picture.path))
        kept = found[found.scores >= detector.thresholds[found.labels]]
        overlaps = box_iou(*map(torch.from_numpy, (picture.boxes_xyxy, kept.boxes_xyxy)))
        named += (overlaps >= 0.5).any(1).tolist()
    return float(np.mean(named))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aquarium", type=Path, help="the folder with train, valid and shots")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--pairs", type=int, default=21, help="a seeded draw of the 21")
    args = parser.parse_args()
    supports = read_labels(args.aquarium / "shots/10shot_seed0.json", args.aquarium / "train")
    valid, shares = read_labels(args.aquarium / "valid"), []
    pairs = np.random.default_rng(0).permutation(list(combinations(supports.species, 2)))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("MMFS_MARINE_CACHE", scratch)
        for pair in pairs[: args.pairs].tolist():
            listed = with_species(supports, [s for s in supports.species if s not in pair])
            pictures = tuple(p for p in listed.pictures if len(p.labels))
            fit(LabelledSet(listed.species, pictures), Path(scratch, "model"), steps=args.steps)
            detector = load_detector(Path(scratch, "model"))
            shares.append(share_named(detector, with_species(valid, pair)))
            print(f"Without {' and '.join(pair)}: {shares[-1]:.0%} named", flush=True)
    print(f"Mean: {np.mean(shares):.0%}")


if __name__ == "__main__":
    main()
