"""Find the picture that a label file means, whichever computer wrote its path."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from mmfs_marine.io.labels.draft import Entry
from mmfs_marine.io.pictures import PICTURE_SUFFIXES, find_files

PICTURE_FOLDERS = frozenset({"images", "jpegimages", "img", "imgs", "pictures", "photos"})

# Label Studio puts eight hexadecimal digits before the name of an upload.
_UPLOAD_PREFIX = re.compile(r"(?<![^/\\])[0-9a-f]{8}-(?=[^/\\]+$)")


def twin(folder: Path, old: str, new: str) -> Path:
    """Swap the last folder named `old` for `new`, as YOLO pairs ``images`` and ``labels``."""
    parts = folder.parts
    for at in reversed(range(len(parts))):
        if parts[at].lower() == old:
            names = [folder.name for folder in _subfolders(Path(*parts[:at]))]
            name = next((name for name in names if name.lower() == new), new)
            return Path(*parts[:at], name, *parts[at + 1 :])
    return folder


def fold(text: str) -> str:
    """Return a file name as macOS and Windows compare it."""
    return unicodedata.normalize("NFC", text).casefold()


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.strip().replace("\\", "/").split("/") if part.strip("."))


class _Index:
    """The pictures under one folder, by name and by name without suffix."""

    def __init__(self, root: Path) -> None:
        self.named: dict[str, list[Path]] = defaultdict(list)
        self.folders: set[str] = set()
        for path in find_files(root, PICTURE_SUFFIXES):
            parts = path.parts
            name = fold(parts[-1])
            self.named[name].append(path)
            self.named[name.rpartition(".")[0]].append(path)
            self.folders.add(parts[-2])

    def matches(self, parts: tuple[str, ...]) -> list[Path]:
        """Return the pictures of that name whose folders agree with it the furthest."""
        candidates = self.named.get(fold(parts[-1]), [])
        shared = [_shared_folders(parts, path.parts) for path in candidates]
        best = max(shared, default=0)
        if not best and len(parts) > 1 and parts[-2] in self.folders:
            return []  # dive1/a.jpg is missing from dive1; dive2/a.jpg is another picture.
        return [path for path, count in zip(candidates, shared, strict=True) if count == best]


def _shared_folders(ours: tuple[str, ...], theirs: tuple[str, ...]) -> int:
    count = 0
    for one, other in zip(ours[-2::-1], theirs[-2::-1], strict=False):
        if one != other and fold(one) != fold(other):
            break
        count += 1
    return count


class Locator:
    """Looks in `images` if given; else by the label file, beside it, and in the dataset."""

    def __init__(self, dataset: Path, images: Path | None) -> None:
        self.home = images or dataset
        self._images = images
        self._index = cache(_Index)
        self._picture_folders = cache(_picture_folders)
        self._nearby = cache(_nearby)
        self._roots = cache(self._find_roots)

    def find(self, entry: Entry) -> list[Path]:
        """Return the entry's picture; no path if it is missing, several if it is ambiguous."""
        if entry.path:
            return [entry.path]
        found = self._search(entry.name, entry.origin)
        if len(found) != 1 and entry.alias:
            by_alias = self._search(entry.alias, entry.origin)
            found = by_alias if len(by_alias) == 1 else found
        if not found and (plain := _UPLOAD_PREFIX.sub("", unquote(entry.name))) != entry.name:
            found = self._search(plain, entry.origin)
        return found

    def _find_roots(self, origin: Path) -> list[Path]:
        if self._images:
            return [self._images]
        first, named, usual = self._nearby(origin.parent)
        # instances_val2017.json goes with val2017, instances_default.json with images/default.
        _, underscore, last = origin.stem.lower().rpartition("_")
        own = named.get(last, []) if underscore else []
        return list(dict.fromkeys([*first, *own, *usual, self.home, *self._nearby(self.home)[2]]))

    def _search(self, name: str, origin: Path) -> list[Path]:
        parts = _parts(name)
        if not parts:
            return []
        if name.startswith("..") and not self._images:
            beside = os.path.normpath(os.path.join(origin.parent, name.replace("\\", "/")))
            if os.path.isfile(beside):
                return [Path(beside)]
        for root in self._roots(origin):
            for base in (root, *self._picture_folders(root)):
                if os.path.isfile(os.sep.join((str(base), *parts))):
                    return [base.joinpath(*parts)]
            if found := self._index(root).matches(parts):
                return found
        if not self._images and os.path.isabs(name) and os.path.isfile(name):
            return [Path(name)]
        return []


def _nearby(home: Path) -> tuple[list[Path], dict[str, list[Path]], list[Path]]:
    """Return a label folder with its twin, its neighbours by name, and those for pictures."""
    neighbours, usual = _subfolders(home.parent), _picture_folders(home.parent)
    named: dict[str, list[Path]] = {}
    for folder in [*neighbours, *(inner for outer in usual for inner in _subfolders(outer))]:
        named.setdefault(folder.name.lower(), []).append(folder)
    first = [folder for folder in (twin(home, "labels", "images"), home) if folder.is_dir()]
    return first, named, usual


def _picture_folders(folder: Path) -> list[Path]:
    return [inner for inner in _subfolders(folder) if inner.name.lower() in PICTURE_FOLDERS]


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as listing:
            return sorted(Path(entry.path) for entry in listing if entry.is_dir())
    except PermissionError:  # Above the dataset, a shared computer may forbid listing.
        return []
