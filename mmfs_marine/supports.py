"""Read a support set from whatever the user has: labels, reviewed results, or both."""

from collections.abc import Sequence
from pathlib import Path

from mmfs_marine.discovery.weak import box_supports
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.labels.names import alike_names
from mmfs_marine.structures import InputError, LabelledSet
from mmfs_marine.subsets import join
from mmfs_marine.survey import is_reviewed, reviewed_supports

Sources = Path | str | Sequence[Path | str] | LabelledSet


def read_supports(sources: Sources, images: Path | str | None = None) -> LabelledSet:
    """Join annotation files, dataset folders and reviewed results, by species name.

    Photographs that come without a box get one.
    """
    if isinstance(sources, LabelledSet):
        return sources
    folder = Path(images) if images else None
    supports = join(
        [
            reviewed_supports(path)
            if is_reviewed(path)
            else read_labels(path, folder, role="supports")
            for path in map(Path, [sources] if isinstance(sources, Path | str) else sources)
        ]
    )
    for problem in alike_names(supports.species):
        if problem.severity == "error":
            raise InputError(problem.message)
    return box_supports(supports)
