"""The few types that every layer shares.

Boxes are ``x1, y1, x2, y2`` in pixels of the picture as a viewer shows it, from 0.
A label is an index into a tuple of species names.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An upright RGB picture, height x width x 3."""


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the fix."""


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A picture on disk with its boxes. It may hold animals that have no box.

    Crowd and difficult regions are in ``ignored_xyxy``: neither animals nor background.
    ``rejected_xyxy`` holds detections that a reviewer marked as none of the species.
    An ``unboxed`` picture came with a species and no box: its box is the whole picture, or a guess.
    """

    path: Path
    width: int
    height: int
    boxes_xyxy: NDArray[np.float32]
    labels: NDArray[np.int64]
    ignored_xyxy: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    ignored_labels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    rejected_xyxy: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    unboxed: bool = False


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """A support set or a test set."""

    species: tuple[str, ...]
    pictures: tuple[LabelledPicture, ...]


@dataclass(frozen=True, eq=False)
class Detections:
    """The animals found in one picture, best first."""

    boxes_xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: NDArray[np.bool_] | NDArray[np.int64] | slice) -> Detections:
        return Detections(self.boxes_xyxy[keep], self.scores[keep], self.labels[keep])


class Detector(Protocol):
    """What surveys and evaluation need of a fitted model."""

    species: tuple[str, ...]
    thresholds: NDArray[np.float32]
    """For each species, the score from which a detection counts by default."""

    def __call__(self, pixels: Pixels) -> Detections:
        """Return every candidate, also those under their species' threshold."""
        ...
