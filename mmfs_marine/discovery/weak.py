"""Boxes and species from picture-level labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from mmfs_marine.discovery.features import CHANNELS
from mmfs_marine.discovery.objects import FoundObject, ObjectFinder
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import InputError, LabelledPicture, LabelledSet

CANDIDATES = 4
SMALLEST_SCENE = 160
"""A picture whose long side has fewer pixels is taken as a crop."""
CROP_SHARE, CROP_SHARE_AMONG_CROPS = 0.7, 0.2
"""So is one that its animal fills this far; less will do where its species' are mostly crops."""


def box_supports(supports: LabelledSet) -> LabelledSet:
    """Find the animal in each unboxed photograph. A tight crop keeps its whole picture."""
    scenes = [
        p for p in supports.pictures if p.unboxed and max(p.width, p.height) >= SMALLEST_SCENE
    ]
    ranked, boxed = _rank_objects(scenes, ObjectFinder()), {}
    spans = np.array([_span(objects) / (p.width * p.height) for p, objects in ranked.items()])
    labels = np.array([picture.labels[0] for picture in ranked])
    for span, (picture, (animal, *others)) in zip(spans, ranked.items(), strict=True):
        own = spans[labels == picture.labels[0]]
        among_crops = len(own) >= 3 and np.quantile(own, 0.25) >= 0.38
        if span < (CROP_SHARE_AMONG_CROPS if among_crops else CROP_SHARE):
            # What looks like the animal may be another of its kind.
            alike = [o.box_xyxy for o in others if _own(o) @ _own(animal) > 0.7]
            boxed[picture] = replace(
                picture,
                boxes_xyxy=animal.box_xyxy[None],
                ignored_xyxy=np.array(alike, np.float32).reshape(-1, 4),
                ignored_labels=picture.labels.repeat(len(alike)),
            )
    return LabelledSet(supports.species, tuple(boxed.get(p, p) for p in supports.pictures))


def _span(objects: Sequence[FoundObject]) -> float:
    """The area of the box around the objects that touch the most salient one, as parts do."""
    boxes = np.array([found.box_xyxy for found in objects])
    main = boxes[np.argmax([found.score for found in objects])]
    parts = boxes[(np.minimum(boxes, main)[:, 2:] >= np.maximum(boxes, main)[:, :2]).all(1)]
    return float(np.prod(parts[:, 2:].max(0) - parts[:, :2].min(0)))


class SpeciesNamer:
    """A ridge classifier on the objects of pictures that each show one species."""

    def __init__(self, labelled: LabelledSet, finder: ObjectFinder) -> None:
        single = [picture for picture in labelled.pictures if len(set(picture.labels)) == 1]
        ranked = _rank_objects(single, finder)
        labels = np.array([picture.labels[0] for picture in ranked], np.int64)
        counts = np.bincount(labels, minlength=len(labelled.species))
        if not counts.all():
            raise InputError(
                f"No picture shows {labelled.species[counts.argmin()]} alone. Add one, or remove "
                "the species."
            )
        looks = np.array([objects[0].appearance for objects in ranked.values()])
        self.species, self.mean = labelled.species, looks.mean(0)
        # Every species weighs the same, however many pictures it has.
        looks, weights = looks - self.mean, counts.mean() / counts[labels, None]
        gram = looks.T @ (weights * looks) + 0.05 * np.eye(looks.shape[1])
        self.weights = np.linalg.solve(gram, looks.T @ (weights * np.eye(len(counts))[labels]))

    def __call__(self, found: FoundObject) -> str:
        return self.species[((found.appearance - self.mean) @ self.weights).argmax()]


def _rank_objects(
    pictures: Sequence[LabelledPicture], finder: ObjectFinder
) -> dict[LabelledPicture, list[FoundObject]]:
    """Each picture's objects, with the likeliest animal first. Blank pictures are left out."""
    progress = tqdm(pictures, "Finding the animals", unit="picture", disable=None, leave=False)
    found = {p: objects for p in progress if (objects := finder(read_picture(p.path), CANDIDATES))}
    orders = rank_candidates(
        [np.array([_own(o) for o in objects]) for objects in found.values()],
        [np.array([o.score for o in objects]) for objects in found.values()],
        np.array([picture.labels[0] for picture in found]),
    )
    return {p: [found[p][i] for i in order] for p, order in zip(found, orders, strict=True)}


def rank_candidates(
    looks: Sequence[np.ndarray], scores: Sequence[np.ndarray], labels: np.ndarray
) -> list[np.ndarray]:
    """Order each picture's candidates, given their unit vectors and saliency.

    The animal is what recurs in its species' other pictures. A diver or a rock does not, or
    recurs in other species' pictures too.
    """
    if not len(labels):
        return []
    everything, starts = np.concatenate(looks), np.cumsum([0, *map(len, looks[:-1])])
    orders = []
    for place, (own, saliency) in enumerate(zip(looks, scores, strict=True)):
        best = np.maximum.reduceat(own @ everything.T, starts, axis=1)  # candidates x pictures
        other, same = labels != labels[place], labels == labels[place]
        same[place] = False
        recurs = best[:, same].sum(1) / (same.sum() + 0.5)
        common = best[:, other].sum(1) / (other.sum() + 0.5)
        orders.append(np.argsort(-(recurs - 0.3 * common + 0.15 * saliency), kind="stable"))
    return orders


def _own(found: FoundObject) -> np.ndarray:
    """The part of its appearance that is the object's own, without the picture's class token."""
    tokens = found.appearance[:CHANNELS]
    return tokens / np.linalg.norm(tokens)
