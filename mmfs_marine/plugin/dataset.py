"""The marine dataset class, for our detectors and for MMFewShot's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmdet.datasets.builder import DATASETS
from mmfewshot.detection.datasets import BaseFewShotDataset

from mmfs_marine.evaluation import score
from mmfs_marine.io.labels import read_labels
from mmfs_marine.structures import Detections, InputError, LabelledPicture, LabelledSet
from mmfs_marine.subsets import draw_shots, keep_boxes, require_species, with_species
from mmfs_marine.supports import Sources, read_supports


@DATASETS.register_module()
class MarineDataset(BaseFewShotDataset):
    """Any labels that `mmfs-marine check` reads, with the species that they name.

    Args:
        source: An annotation file, a dataset folder or a folder for each species.
        images: The pictures' folder, if they are not beside the labels.
        classes: Keep these species, in this order.
        novel_classes, split: Keep the `novel` species, the `base` ones (all others) or `all`.
        shots, seed: Keep this many boxes of each species, drawn by the seed.
        min_bbox_area: Smaller boxes become ignored regions; their pictures stay.
        ann_cfg: Set by MMFewShot when it copies a dataset, in place of `source`.
    """

    def __init__(
        self,
        source: Sources | None = None,
        images: str | None = None,
        *,
        classes: Sequence[str] | None = None,
        novel_classes: Sequence[str] = (),
        split: Literal["all", "base", "novel"] = "all",
        shots: int | None = None,
        seed: int = 0,
        min_bbox_area: float = 0,
        ann_cfg: list[dict[str, Any]] | None = None,
        test_mode: bool = False,
        filter_empty_gt: bool = True,
        **options: Any,
    ) -> None:
        if ann_cfg:
            labelled = _from_infos(ann_cfg[0]["data_infos"])
        elif source is None:
            raise InputError("The config names no data. Set `source` to your labels or folder.")
        elif test_mode:
            labelled = read_labels(Path(str(source)), Path(images) if images else None, role="test")
        else:
            labelled = read_supports(source, images)
        if not ann_cfg:
            require_species(labelled, [*(classes or ()), *novel_classes], source)
            labelled = with_species(
                labelled, _split(classes or labelled.species, novel_classes, split)
            )
        if not test_mode:
            pictures = (keep_boxes(p, _areas(p) >= min_bbox_area) for p in labelled.pictures)
            kept = tuple(p for p in pictures if len(p.labels) or not filter_empty_gt)
            labelled = LabelledSet(labelled.species, kept)
            labelled = draw_shots(labelled, shots, seed) if shots else labelled
        self.labelled = labelled
        if "multi_pipelines" not in options:
            options.setdefault("pipeline", [])
        super().__init__([], labelled.species, test_mode=test_mode, **options)

    def ann_cfg_parser(self, ann_cfg: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {
                "id": index,
                "filename": str(picture.path),
                "width": picture.width,
                "height": picture.height,
                "species": self.labelled.species,
                "ann": {
                    "bboxes": picture.boxes_xyxy,
                    "labels": picture.labels,
                    "bboxes_ignore": picture.ignored_xyxy,
                    "labels_ignore": picture.ignored_labels,
                },
            }
            for index, picture in enumerate(self.labelled.pictures)
        ]

    def _filter_imgs(self, min_size: int = 0) -> list[int]:
        return list(range(len(self.data_infos)))

    def evaluate(
        self,
        results: list[list[np.ndarray]],
        metric: str | list[str] = "bbox",
        logger: Any = None,
        **_: Any,
    ) -> dict[str, float]:
        """COCO AP by pycocotools, from 0 to 1, overall and for each species."""
        if metric not in ("bbox", ["bbox"]):
            raise InputError(f"The metric {metric} is not offered. Use bbox.")
        found = []
        for by_species in results:
            rows = np.concatenate(by_species)
            labels = np.repeat(np.arange(len(by_species)), [len(part) for part in by_species])
            found.append(Detections(rows[:, :4], rows[:, 4], labels))
        result = score(self.labelled, found, np.zeros(len(self.CLASSES)))
        overall = result.overall
        figures = {"bbox_mAP": overall.ap, "bbox_mAP_50": overall.ap50, "bbox_mAP_75": overall.ap75}
        figures |= {f"AP {name}": scores.ap for name, scores in result.species.items()}
        return {name: round(value / 100, 4) for name, value in figures.items() if value is not None}


def _split(species: Sequence[str], novel: Sequence[str], split: str) -> list[str]:
    """Base species come first in `all`, as MMFewShot's detectors expect."""
    base = [name for name in species if name not in novel]
    names = {"all": [*base, *novel], "base": base, "novel": list(novel)}.get(split)
    if not names:
        raise InputError(
            f"The split {split!r} has no species. Use all, base or novel, and set novel_classes."
        )
    return names


def _areas(picture: LabelledPicture) -> np.ndarray:
    return (picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]).prod(1)


def _from_infos(infos: list[dict[str, Any]]) -> LabelledSet:
    pictures = [
        LabelledPicture(
            Path(i["filename"]), i["width"], i["height"], i["ann"]["bboxes"], i["ann"]["labels"]
        )
        for i in infos
    ]
    return LabelledSet(tuple(infos[0]["species"]), tuple(pictures))
