"""Find the files of a survey, and name them without saying where they lie."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmfs_marine.io.pictures import PICTURE_SUFFIXES, find_files
from mmfs_marine.io.video import VIDEO_SUFFIXES
from mmfs_marine.structures import InputError

_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    """A picture or video. Its `fingerprint` is empty if it cannot be opened."""

    path: Path
    name: str
    fingerprint: str

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def find_sources(inputs: Sequence[Path]) -> list[Source]:
    """Return each file once, named relative to its input.

    Where that would give two files one name, every name starts with its input folder's name,
    or failing that with the input's position in the command.
    """
    found: dict[Path, tuple[int, Path, str]] = {}
    for position, given in enumerate(inputs, 1):
        root = Path(os.path.abspath(given))
        if root.is_dir():
            for path in find_files(root, _SUFFIXES):
                if not _is_result(path.parent, root):
                    found.setdefault(path, (position, path.relative_to(root), root.name))
        elif root.is_file():
            found.setdefault(root, (position, Path(root.name), ""))
        else:
            raise InputError(f"{given} does not exist. Give a picture, a video or a folder.")
    if not found:
        raise InputError(
            f"No pictures or videos in {', '.join(map(str, inputs))}. "
            f"These endings are read: {' '.join(sorted(_SUFFIXES))}."
        )
    namings = (
        [relative for _, relative, _ in found.values()],
        [folder / relative for _, relative, folder in found.values()],
        [str(position) / relative for position, relative, _ in found.values()],
    )
    names = next(names for names in namings if len(set(names)) == len(names))
    return [
        Source(path, _as_text(name), _fingerprint(path))
        for path, name in zip(found, names, strict=True)
    ]


def _is_result(folder: Path, root: Path) -> bool:
    """Tell whether a folder under `root` holds pictures that a run wrote."""
    return any(
        parent.name in ("records", "annotated") and (parent.parent / "run.json").exists()
        for parent in (folder, *folder.parents)
        if parent != root and parent.is_relative_to(root)
    )


def _as_text(name: Path) -> str:
    return os.fsencode(name.as_posix()).decode(errors="backslashreplace")


def _fingerprint(path: Path) -> str:
    """Digest a file's size, start, middle and end: enough to tell recordings apart, and quick."""
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as stream:
            for offset in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
                stream.seek(offset)
                digest.update(stream.read(_SAMPLE_BYTES))
    except OSError:
        return ""
    return digest.hexdigest()[:16]
