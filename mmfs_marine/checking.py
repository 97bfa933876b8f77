"""Find what would ruin a few-shot run before it starts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmfs_marine.io.labels import Problem, Reading, inspect_labels
from mmfs_marine.io.labels.names import alike_names
from mmfs_marine.io.pictures import fingerprint
from mmfs_marine.structures import InputError, LabelledPicture, LabelledSet

DECODED_BY_DEFAULT = 1000
"""Up to this many pictures are all decoded. Of more, only those that could be in both sets."""


@dataclass(frozen=True)
class Report:
    """What a dataset holds, and its problems, errors first."""

    dataset: Reading
    supports: LabelledSet
    """The dataset without its validation and test splits."""
    problems: tuple[Problem, ...]

    @property
    def ok(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)


def check(
    source: Path,
    images: Path | None = None,
    *,
    test: Path | None = None,
    test_images: Path | None = None,
    thorough: bool = False,
    progress: Callable[[Sequence[Path]], Iterable[Path]] = iter,
) -> Report:
    """Check a dataset, and compare its supports with `test`, or else with its own other splits."""
    dataset = inspect_labels(source, images, role="supports" if test else None)
    problems = list(dataset.problems)
    species, pictures = dataset.labelled.species, dataset.labelled.pictures
    supports: Sequence[LabelledPicture] = pictures
    held_out: Sequence[LabelledPicture] = ()
    if test:
        other = inspect_labels(test, test_images, role="test")
        held_out = other.labelled.pictures
        problems += [*other.problems, *_unsupported(species, other)]
    elif "train" in dataset.splits:
        in_split = list(zip(pictures, dataset.splits, strict=True))
        supports = [picture for picture, split in in_split if split in ("train", None)]
        held_out = [picture for picture, split in in_split if split in ("val", "test")]

    if len(pictures) == dataset.pictures:  # Otherwise the supports may be in the missing pictures.
        problems += _without_supports(species, supports)
    decode_all = thorough or len(supports) + len(held_out) <= DECODED_BY_DEFAULT
    problems += _compare_pixels(supports, held_out, decode_all, progress)
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: problem.severity != "error")
    return Report(dataset, LabelledSet(species, tuple(supports)), tuple(ordered))


def _without_supports(
    species: Sequence[str], supports: Sequence[LabelledPicture]
) -> Iterator[Problem]:
    labels = np.concatenate([np.zeros(0, np.int64), *(picture.labels for picture in supports)])
    if not len(labels):
        yield Problem("error", "no-boxes", "No picture has a usable box. Label some animals.")
        return
    for name, count in zip(species, np.bincount(labels, minlength=len(species)), strict=True):
        if not count:
            message = f"The species {name!r} has no supports, so it cannot be found. Label some."
            yield Problem("warning", "no-supports", message)


def _unsupported(species: Sequence[str], test: Reading) -> Iterator[Problem]:
    unknown = [name for name, count in test.boxes.items() if count and name not in species]
    yield from alike_names([*species, *unknown])
    for name in unknown:
        message = f"The test set's species {name!r} has no supports, so it cannot be found."
        yield Problem("warning", "no-supports", message)


def _compare_pixels(
    supports: Sequence[LabelledPicture],
    held_out: Sequence[LabelledPicture],
    decode_all: bool,
    progress: Callable[[Sequence[Path]], Iterable[Path]],
) -> Iterator[Problem]:
    """Report pictures that do not decode, that repeat, or that are in both sets."""
    shared = {(p.width, p.height) for p in supports} & {(p.width, p.height) for p in held_out}
    wanted = [p.path for p in (*supports, *held_out) if decode_all or (p.width, p.height) in shared]
    digests = {}
    for path in progress(list(dict.fromkeys(wanted))):
        try:
            digests[path] = fingerprint(path)
        except InputError as error:
            yield Problem("error", "unreadable-picture", str(error))
    if not digests:
        return

    seen: dict[str, Path] = {}
    for path in (picture.path for picture in supports if picture.path in digests):
        if (first := seen.setdefault(digests[path], path)) != path:
            message = f"{first} and {path} are the same picture. Keep one, with all its labels."
            yield Problem("warning", "duplicate-picture", message)
    for path in (picture.path for picture in held_out if digests.get(picture.path) in seen):
        message = (
            f"The same picture is in the supports ({seen[digests[path]]}) and the test set "
            f"({path}), which makes scores too high. Remove it from one."
        )
        yield Problem("error", "support-in-test", message)
