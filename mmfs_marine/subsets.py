"""Choose species and shots from labelled sets, and join sets. Species go by name."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmfs_marine.structures import Detections, InputError, LabelledPicture, LabelledSet


def require_species(dataset: LabelledSet, names: Sequence[str], where: object) -> None:
    """Refuse a name that the data does not have, which would otherwise be an empty class."""
    for name in names:
        if name not in dataset.species:
            nearest = difflib.get_close_matches(name, dataset.species, n=1)
            fix = (
                f"Did you mean {nearest[0]!r}?"
                if nearest
                else f"It has {', '.join(dataset.species)}."
            )
            raise InputError(f"{where} has no species {name!r}. {fix}")


def with_species(dataset: LabelledSet, names: Sequence[str]) -> LabelledSet:
    """Number the labels by `names`. Other species become ignored regions, labelled -1."""
    places = {name: place for place, name in enumerate(names)}
    renumber = np.array([places.get(name, -1) for name in dataset.species] + [-1], np.int64)
    pictures = []
    for picture in dataset.pictures:
        picture = replace(
            picture,
            labels=renumber[picture.labels],
            ignored_labels=renumber[picture.ignored_labels],
        )
        pictures.append(keep_boxes(picture, picture.labels >= 0))
    return LabelledSet(tuple(names), tuple(pictures))


def keep_boxes(picture: LabelledPicture, keep: NDArray[np.bool_]) -> LabelledPicture:
    """The other boxes become ignored regions, so that they are not learnt as background."""
    return replace(
        picture,
        boxes_xyxy=picture.boxes_xyxy[keep],
        labels=picture.labels[keep],
        ignored_xyxy=np.concatenate([picture.ignored_xyxy, picture.boxes_xyxy[~keep]]),
        ignored_labels=np.concatenate([picture.ignored_labels, picture.labels[~keep]]),
    )


def with_guesses(
    picture: LabelledPicture, found: Detections, doubtful: float, sure: float
) -> LabelledPicture:
    """Add detections that score `sure` as boxes, and those from `doubtful` as ignored regions."""
    taken = found[found.scores >= sure]
    ignored = found[(found.scores >= doubtful) & (found.scores < sure)]
    return replace(
        picture,
        boxes_xyxy=np.concatenate([picture.boxes_xyxy, taken.boxes_xyxy]),
        labels=np.concatenate([picture.labels, taken.labels]),
        ignored_xyxy=np.concatenate([picture.ignored_xyxy, ignored.boxes_xyxy]),
        ignored_labels=np.concatenate([picture.ignored_labels, ignored.labels]),
    )


def draw_shots(dataset: LabelledSet, shots: int, seed: int) -> LabelledSet:
    """Keep `shots` boxes of each species, or all it has. A seed's draws are nested."""
    labels = np.concatenate([picture.labels for picture in dataset.pictures])
    order = np.random.default_rng(seed).permutation(len(labels))
    drawn = np.zeros(len(labels), bool)
    for label in range(len(dataset.species)):
        drawn[order[labels[order] == label][:shots]] = True
    ends = np.cumsum([len(picture.labels) for picture in dataset.pictures])
    pairs = zip(dataset.pictures, np.split(drawn, ends[:-1]), strict=True)
    return LabelledSet(
        dataset.species, tuple(keep_boxes(p, keep) for p, keep in pairs if keep.any())
    )


def join(datasets: Sequence[LabelledSet]) -> LabelledSet:
    """One set with the pictures and species of all."""
    names = list(dict.fromkeys(name for dataset in datasets for name in dataset.species))
    parts = [with_species(dataset, names).pictures for dataset in datasets]
    return LabelledSet(tuple(names), tuple(picture for part in parts for picture in part))
