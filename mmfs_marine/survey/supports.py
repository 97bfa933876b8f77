"""Turn a review into supports for the next model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmfs_marine.structures import InputError, LabelledPicture, LabelledSet
from mmfs_marine.survey.decisions import Decisions
from mmfs_marine.survey.records import Box, Track
from mmfs_marine.survey.results import Results


def is_reviewed(folder: Path) -> bool:
    """Tell whether a folder holds results of `detect`, which `reviewed_supports` must read.

    That holds before the first decision too: its subfolders are never folders of species.
    """
    return (folder / "run.json").is_file() and (folder / "records").is_dir()


def reviewed_supports(folder: Path) -> LabelledSet:
    """Return the stills and frames on which a decision was made.

    A track gives the one frame that its card showed. Confirmed, renamed and added animals are
    boxes, undecided ones are ignored regions, and rejected ones are in `rejected_xyxy`.
    The species are all the model's, with or without a box, and then any named in the review.
    """
    results, decisions = Results(folder), Decisions(folder)
    labels = {name: label for label, name in enumerate(results.settings.species)}

    def select(
        shown: Sequence[tuple[Track, Box]], *verdicts: str
    ) -> tuple[NDArray[np.float32], list[str]]:
        chosen = [(track, box) for track, box in shown if track.verdict in verdicts]
        boxes_xyxy = np.array([box.xyxy for _, box in chosen], np.float32).reshape(-1, 4)
        return boxes_xyxy, [track.species for track, _ in chosen]

    def numbered(names: Sequence[str]) -> NDArray[np.int64]:
        return np.array([labels.setdefault(name, len(labels)) for name in names], np.int64)

    pictures = []
    for record in map(decisions.apply, results.records()):
        seen = {track.best.frame for track in record.tracks if track.verdict != "undecided"}
        frames = record.by_frame(rejected=True)
        for frame in sorted(seen):
            boxes_xyxy, names = select(frames[frame], "confirmed", "renamed", "added")
            ignored_xyxy, ignored_names = select(frames[frame], "undecided")
            pictures.append(
                LabelledPicture(
                    path=results.frame_path(record.key, frame),
                    width=record.width,
                    height=record.height,
                    boxes_xyxy=boxes_xyxy,
                    labels=numbered(names),
                    ignored_xyxy=ignored_xyxy,
                    ignored_labels=numbered(ignored_names),
                    rejected_xyxy=select(frames[frame], "rejected")[0],
                )
            )
    if not pictures:
        raise InputError(f"{folder} has no decisions yet. Run `mmfs-marine review {folder}` first.")
    return LabelledSet(tuple(labels), tuple(pictures))
