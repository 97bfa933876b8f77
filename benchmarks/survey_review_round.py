"""What one round of review adds to 1-shot AP on Aquarium, played from the true labels.

    python benchmarks/survey_review_round.py AQUARIUM --out DIR

The played reviewer takes the cards in the page's order, least certain first. It confirms or
renames a box that overlaps a true one by IoU 0.5, rejects any other, and rejects a second box
on one animal. With the decisions left when the cards run out, it boxes missed animals.
"""

import argparse
import hashlib
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from pycocotools.mask import iou

from mmfs_marine.io.labels import read_labels
from mmfs_marine.structures import LabelledSet
from mmfs_marine.survey import detect
from mmfs_marine.survey.review import Review


def overlaps(box_xyxy: np.ndarray, boxes_xyxy: np.ndarray) -> np.ndarray:
    corners = np.vstack([box_xyxy, boxes_xyxy]).astype(float)
    xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    return np.reshape(iou(xywh[:1], xywh[1:], [0] * len(boxes_xyxy)), -1)


def play(results: Path, truth: LabelledSet, decisions: int) -> Counter[str]:
    """Review a run on pictures with distinct names, and count the decisions of each kind."""
    review = Review(results)
    by_name = {picture.path.name: picture for picture in truth.pictures}
    pictures = {key: by_name[file.name] for key, file in review.files.items()}
    unboxed = {key: np.ones(len(picture.labels), bool) for key, picture in pictures.items()}
    cards = review.cards()[:decisions]
    for card in cards:
        picture = pictures[card.record]
        overlap = overlaps(np.array(card.box.xyxy), picture.boxes_xyxy) * unboxed[card.record]
        if overlap.max(initial=0) < 0.5:
            review.reject(card.record, card.track)
        else:
            unboxed[card.record][overlap.argmax()] = False
            review.rename(card.record, card.track, truth.species[picture.labels[overlap.argmax()]])
    missed = [(key, index) for key, left in unboxed.items() for index in np.flatnonzero(left)]
    for key, index in missed[: decisions - len(cards)]:
        picture = pictures[key]
        review.add(key, 0, picture.boxes_xyxy[index].tolist(), truth.species[picture.labels[index]])
    return Counter(card.verdict for card in review.cards())


def main() -> None:
    from mmfs_marine.detector import load_detector
    from mmfs_marine.evaluation import evaluate
    from mmfs_marine.fitting import fit

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aquarium", type=Path, help="the folder with train, valid and shots")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--pool", type=Path, help="labels of the train pictures to draw from")
    parser.add_argument("--pictures", type=int, default=48)
    parser.add_argument("--decisions", type=int, default=200)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    train = args.aquarium / "train"
    pool, valid = read_labels(args.pool or train, train), args.aquarium / "valid"

    scores = []
    for seed in args.seeds:
        shots, folder = args.aquarium / f"shots/1shot_seed{seed}.json", args.out / str(seed)
        supports = {picture.path.name for picture in read_labels(shots, train).pictures}
        unseen = [picture for picture in pool.pictures if picture.path.name not in supports]
        (folder / "pictures").mkdir(parents=True)
        for index in np.random.default_rng(seed).permutation(len(unseen))[: args.pictures]:
            shutil.copy(unseen[index].path, folder / "pictures")
        before, after = folder / "before.safetensors", folder / "after.safetensors"
        fit(shots, before, images=train, steps=args.steps, seed=seed)
        digest = hashlib.sha256(before.read_bytes()).hexdigest()
        detect(load_detector(before), [folder / "pictures"], folder / "results", model_id=digest)
        verdicts = play(folder / "results", pool, args.decisions)
        fit([shots, folder / "results"], after, images=train, steps=args.steps, seed=seed)
        scores.append([evaluate(model, valid).overall.ap for model in (before, after)])
        print(f"Seed {seed}: AP {scores[-1][0]:.1f} to {scores[-1][1]:.1f}; {dict(verdicts)}")
    gains = np.diff(scores)
    print(f"Gain: {gains.mean():.1f} AP (from {gains.min():.1f} to {gains.max():.1f})")


if __name__ == "__main__":
    main()
