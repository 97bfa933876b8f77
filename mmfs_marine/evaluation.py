"""Score detections against labels: COCO AP, and what the default thresholds give."""

import contextlib
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tqdm import tqdm

from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.labels.names import alike_names
from mmfs_marine.io.pictures import fingerprint, read_picture
from mmfs_marine.structures import Detections, InputError, LabelledPicture, LabelledSet
from mmfs_marine.subsets import with_species


@dataclass(frozen=True)
class Scores:
    """All but `count_error` are in per cent, and None where nothing could be measured.

    Precision and recall are at IoU 0.5 and the default thresholds. `count_error` is the mean
    absolute difference between found and labelled animals of one species in one picture.
    """

    ap: float | None
    ap50: float | None
    ap75: float | None
    precision: float | None
    recall: float | None
    count_error: float


@dataclass(frozen=True)
class Evaluation:
    """`not_scored` lists the test set's species that the model was not fitted to."""

    overall: Scores
    species: dict[str, Scores]
    not_scored: tuple[str, ...] = ()


def evaluate(
    model: Path | str,
    dataset: Path | str,
    images: Path | None = None,
    *,
    allow_overlap: bool = False,
) -> Evaluation:
    """Detect in a labelled set's pictures and score the result."""
    from mmfs_marine.detector import load_detector

    detector = load_detector(model)
    labelled = read_labels(Path(dataset), images, role="test")
    require_common_species(labelled.species, detector.species, dataset)
    if not allow_overlap:
        refuse_overlap(labelled, detector.fingerprints)
    pictures = tqdm(labelled.pictures, "Detecting", unit="picture", disable=None, leave=False)
    found = [detector(read_picture(picture.path)) for picture in pictures]
    result = score(with_species(labelled, detector.species), found, detector.thresholds)
    others = tuple(name for name in labelled.species if name not in detector.species)
    return Evaluation(result.overall, result.species, others)


def require_common_species(labelled: Sequence[str], fitted: Sequence[str], where: object) -> None:
    """Refuse a test set that shares no species with the model, or spells one differently."""
    clashes = [
        p.message
        for p in alike_names([*dict.fromkeys([*fitted, *labelled])])
        if p.severity == "error"
    ]
    if clashes or not set(labelled) & set(fitted):
        raise InputError(
            f"{where} has the species {', '.join(labelled)}, and the model has "
            f"{', '.join(fitted)}. Spell the names the same way in both."
        )


def refuse_overlap(test_set: LabelledSet, support_fingerprints: Collection[str]) -> None:
    """A score on the supports themselves says nothing about new pictures."""
    known = set(support_fingerprints)
    shared = [picture.path for picture in test_set.pictures if fingerprint(picture.path) in known]
    if shared:
        raise InputError(
            f"{len(shared)} of the test pictures, such as {shared[0]}, are also supports, which "
            "flatters the score. Take them out of the test set, or pass --allow-overlap."
        )


def score(truth: LabelledSet, found: Sequence[Detections], thresholds: np.ndarray) -> Evaluation:
    """Score each picture's detections; their labels index `truth.species`."""
    found = [_as_scored(*pair) for pair in zip(truth.pictures, found, strict=True)]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCOeval(_as_coco(truth), _as_coco(truth, found), "bbox")
        coco.params.areaRng, coco.params.areaRngLbl = coco.params.areaRng[:1], ["all"]
        # COCO's AP counts 100 boxes of a species in a picture; the counts take them all.
        coco.params.maxDets = [100, max([101, *map(len, found)])]
        coco.evaluate()
        coco.accumulate()
    precision = coco.eval["precision"][:, :, :, 0, 0]  # IoU x recall x species
    tallies = np.zeros((len(truth.species), 4))  # right, kept, labelled, miscounted
    for match in filter(None, coco.evalImgs):
        kept = (np.array(match["dtScores"]) >= thresholds[match["category_id"]]) & ~match[
            "dtIgnore"
        ][0].astype(bool)
        labelled = np.count_nonzero(match["gtIgnore"] == 0)
        right = np.count_nonzero(match["dtMatches"][0][kept])
        tallies[match["category_id"]] += (right, kept.sum(), labelled, abs(kept.sum() - labelled))

    def summarise(labels: list[int]) -> Scores:
        right, kept, labelled, miscounted = tallies[labels].sum(0)
        curves = precision[..., [label for label in labels if tallies[label, 2]]]
        ap, ap50, ap75 = (
            _percent(part.sum(), part.size) for part in (curves, curves[0], curves[5])
        )
        error = float(miscounted / len(labels) / len(truth.pictures))
        return Scores(ap, ap50, ap75, _percent(right, kept), _percent(right, labelled), error)

    each = {name: summarise([label]) for label, name in enumerate(truth.species)}
    return Evaluation(summarise(list(range(len(truth.species)))), each)


def _as_scored(picture: LabelledPicture, found: Detections) -> Detections:
    """A picture that came without boxes can only judge the name of its best detection."""
    if not picture.unboxed:
        return found
    best = found[np.argsort(-found.scores)[:1]]
    whole = np.concatenate([picture.boxes_xyxy, picture.ignored_xyxy])[: len(best)]
    return Detections(whole, best.scores, best.labels)


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _as_coco(truth: LabelledSet, found: Sequence[Detections] | None = None) -> COCO:
    """The labels, or else `found`, as pycocotools holds them."""
    annotations: list[dict[str, Any]] = []
    for index, picture in enumerate(truth.pictures):
        groups: list[tuple[np.ndarray, np.ndarray, np.ndarray | None, int]]
        if found is None:
            groups = [
                (picture.boxes_xyxy, picture.labels, None, 0),
                (picture.ignored_xyxy, picture.ignored_labels, None, 1),
            ]
        else:
            groups = [(found[index].boxes_xyxy, found[index].labels, found[index].scores, 0)]
        for boxes, labels, scores, crowd in groups:
            for row, (x1, y1, x2, y2) in enumerate(boxes.tolist()):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": index,
                        "category_id": int(labels[row]),
                        "bbox": [x1, y1, x2 - x1, y2 - y1],
                        "area": (x2 - x1) * (y2 - y1),
                        "iscrowd": crowd,
                        "score": 1.0 if scores is None else float(scores[row]),
                    }
                )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(truth.pictures))],
        "categories": [{"id": label} for label in range(len(truth.species))],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
