"""Read labels in any supported format, recognised from the files themselves.

`discover` picks a format's reader, which fills a `draft`; `assemble` joins that with the pictures.
"""

import os
from pathlib import Path

from mmfs_marine.io.labels.assemble import Reading, assemble
from mmfs_marine.io.labels.discover import read_draft
from mmfs_marine.io.labels.draft import Problem
from mmfs_marine.io.labels.locate import Locator
from mmfs_marine.structures import InputError, LabelledSet

__all__ = ["Problem", "Reading", "inspect_labels", "read_labels"]


def inspect_labels(source: Path, images: Path | None = None) -> Reading:
    """Read a dataset, collecting its problems. Only labels that cannot be parsed raise."""
    source = Path(os.path.abspath(source))
    images = Path(os.path.abspath(images)) if images else None
    dataset = source if source.is_dir() else source.parent
    return assemble(read_draft(source), Locator(dataset, images))


def read_labels(source: Path, images: Path | None = None) -> LabelledSet:
    """Read an annotation file, a dataset folder, or a folder with a subfolder for each species."""
    reading = inspect_labels(source, images)
    for problem in reading.problems:
        if problem.severity == "error":
            raise InputError(problem.message)
    return reading.labelled
