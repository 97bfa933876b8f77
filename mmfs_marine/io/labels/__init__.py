"""Read labels in any supported format, recognised from the files themselves.

`discover` picks a format's reader, which fills a `draft`; `assemble` joins that with the pictures.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from mmfs_marine.io.labels.assemble import Reading, assemble
from mmfs_marine.io.labels.discover import read_draft
from mmfs_marine.io.labels.draft import Draft, Problem
from mmfs_marine.io.labels.locate import Locator
from mmfs_marine.structures import InputError, LabelledSet

__all__ = ["Problem", "Reading", "inspect_labels", "read_labels", "summarise"]

Role = Literal["supports", "test"]

_log = logging.getLogger(__name__)


def read_labels(
    source: Path, images: Path | None = None, *, role: Role | None = None
) -> LabelledSet:
    """Read an annotation file, a dataset folder, or a folder with a subfolder for each species.

    Of a dataset that has splits, `role="supports"` takes the training split, `role="test"` the
    test split or else the validation split, and the default takes all.
    Warnings are logged. Whatever would give a wrong result raises `InputError`.
    """
    reading = inspect_labels(source, images, role=role)
    if errors := summarise(p for p in reading.problems if p.severity == "error"):
        raise InputError("\n".join(problem.message for problem in errors))
    for problem in summarise(reading.problems):
        _log.warning("%s", problem.message)
    return reading.labelled


def inspect_labels(
    source: Path, images: Path | None = None, *, role: Role | None = None
) -> Reading:
    """Read as `read_labels` does, but collect problems. Only labels that cannot be parsed raise."""
    source = Path(os.path.abspath(source))
    images = Path(os.path.abspath(images)) if images else None
    if images and not images.is_dir():
        raise InputError(f"{images}: is not a folder. Give the folder that holds the pictures.")
    try:
        draft = read_draft(source)
        if not draft.entries:
            raise InputError(f"{source}: lists no pictures. Export the labels again.")
        locator = Locator(source if source.is_dir() else source.parent, images)
        return assemble(_for_role(draft, role), locator)
    except OSError as error:
        raise InputError(
            f"{error.filename or source}: cannot be read: {error.strerror}."
        ) from error


def summarise(problems: Iterable[Problem], each: int = 1) -> list[Problem]:
    """Keep the first few problems of each kind; the last one kept says how many more there are."""
    by_kind: dict[str, list[Problem]] = {}
    for problem in problems:
        by_kind.setdefault(problem.kind, []).append(problem)
    kept = []
    for group in by_kind.values():
        kept += group[:each]
        if len(group) > each:
            more = f"{kept[-1].message} ({len(group) - each:,} more like this.)"
            kept[-1] = kept[-1]._replace(message=more)
    return kept


def _for_role(draft: Draft, role: Role | None) -> Draft:
    splits = {entry.split for entry in draft.entries}
    if role == "supports" and len(splits) > 1 and splits & {"train", None}:
        return draft.only(["train", None])
    if role == "test" and len(splits) > 1 and splits & {"test", "val"}:
        return draft.only(["test" if "test" in splits else "val"])
    return draft
