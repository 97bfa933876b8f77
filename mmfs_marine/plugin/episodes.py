"""The support/query wrapper: one query picture with supports of present and absent species."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmcv.parallel import DataContainer
from mmdet.datasets.builder import DATASETS
from mmfewshot.detection.datasets import QueryAwareDataset, build_dataset

from mmfs_marine.models.network import require_supports
from mmfs_marine.structures import LabelledPicture

EPISODES = 200_000


@dataclass(frozen=True, eq=False)
class Episode:
    """The first of `species` is in the query, unless the query is empty.

    `shots` has, for each of them, indices into all the dataset's boxes, counted in picture order.
    `transformed` is what the dataset's pipeline made of the query.
    """

    query: LabelledPicture
    species: list[int]
    shots: list[np.ndarray]
    transformed: dict[str, Any]


@DATASETS.register_module()
class MarineEpisodes(QueryAwareDataset):
    """An episode depends on the seed and its index alone.

    Args:
        dataset: The config of a `MarineDataset`.
        ways: Species in an episode, or None for all. Absent ones are preferred as negatives.
        shots: Supports of a species: at most this many, a range to draw from, or None for all.
        others_present: The chance with which each other species in the query joins as a way.
        seed: By default drawn from the run's seed.
    """

    def __init__(
        self,
        dataset: dict[str, Any],
        ways: int | None = 2,
        shots: int | Sequence[int] | None = None,
        others_present: float = 0,
        seed: int | None = None,
    ) -> None:
        self.query_dataset = self.support_dataset = build_dataset(
            {**dataset, "filter_empty_gt": False}
        )
        self.supports = self.query_dataset.labelled
        require_supports(self.supports)
        self.CLASSES, self.others_present = self.supports.species, others_present
        self.ways, self.shots = ways or len(self.CLASSES), shots
        self.seed = int(np.random.randint(2**31)) if seed is None else seed
        self.flag = np.zeros(EPISODES, np.uint8)
        counts = [len(picture.labels) for picture in self.supports.pictures]
        labels = np.concatenate([picture.labels for picture in self.supports.pictures])
        self.picture_of_box = np.repeat(np.arange(len(counts)), counts)
        self.boxes_of_species = [np.flatnonzero(labels == s) for s in range(len(self.CLASSES))]

    def __len__(self) -> int:
        return EPISODES

    def __getitem__(self, index: int) -> dict[str, DataContainer]:
        return {"episodes": DataContainer(self.episode(index), cpu_only=True)}

    def episode(self, index: int) -> Episode:
        """Draw the episode with this number."""
        rng = np.random.default_rng([self.seed, index])
        place = index % len(self.supports.pictures)
        query = self.supports.pictures[place]
        present = rng.permutation(np.unique(query.labels)).tolist()
        absent = rng.permutation(np.setdiff1d(np.arange(len(self.CLASSES)), present)).tolist()
        species = [*present[:1], *absent, *present[1:]][: self.ways]
        species += [s for s in present if s not in species and rng.random() < self.others_present]
        shots = [self._draw_shots(label, place, rng) for label in species]
        # mmdet's transforms draw from NumPy's global generator.
        outside = np.random.get_state()
        np.random.seed(rng.integers(2**32))
        transformed = self.query_dataset.prepare_train_img(place)
        np.random.set_state(outside)
        return Episode(query, species, shots, transformed)

    def _draw_shots(self, label: int, query: int, rng: np.random.Generator) -> np.ndarray:
        boxes = self.boxes_of_species[label]
        elsewhere = boxes[self.picture_of_box[boxes] != query]
        pool = elsewhere if len(elsewhere) else boxes
        if self.shots is None:
            return pool
        most = (
            self.shots
            if isinstance(self.shots, int)
            else rng.integers(self.shots[0], self.shots[1] + 1)
        )
        return rng.choice(pool, min(most, len(pool)), replace=False)
