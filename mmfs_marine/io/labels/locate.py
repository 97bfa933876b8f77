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
_UPLOAD_PREFIX = re.compile(r"(?<=[/\\])[0-9a-f]{8}-(?=[^/\\]+$)")


def twin(folder: Path, old: str, new: str) -> Path:
    """Swap the last folder named `old` for `new`, as YOLO pairs ``images`` and ``labels``."""
    parts = folder.parts
    for at in reversed(range(len(parts))):
        if parts[at].lower() == old:
            names = sorted(os.listdir(Path(*parts[:at])))
            name = next((name for name in names if name.lower() == new), new)
            return Path(*parts[:at], name, *parts[at + 1 :])
    return folder


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.strip().replace("\\", "/").split("/") if part.strip("."))


class _Index:
    """The pictures under one folder, by name and by name without suffix."""

    def __init__(self, root: Path) -> None:
        self.exact: dict[tuple[str, ...], Path] = {}
        self.named: dict[str, list[Path]] = defaultdict(list)
        self.folders: set[str] = set()
        depth = len(root.parts)
        for path in find_files(root, PICTURE_SUFFIXES):
            parts = path.parts
            name = _fold(parts[-1])
            self.exact[parts[depth:]] = path
            self.named[name].append(path)
            self.named[name.rpartition(".")[0]].append(path)
            self.folders.add(parts[-2])

    def matches(self, parts: tuple[str, ...]) -> list[Path]:
        """Return the pictures of that name whose folders agree with it the furthest."""
        if parts in self.exact:
            return [self.exact[parts]]
        candidates = self.named.get(_fold(parts[-1]), [])
        shared = [_shared_folders(parts, path.parts) for path in candidates]
        best = max(shared, default=0)
        if not best and len(parts) > 1 and parts[-2] in self.folders:
            return []  # dive1/a.jpg is missing from dive1; dive2/a.jpg is another picture.
        return [path for path, count in zip(candidates, shared, strict=True) if count == best]


def _shared_folders(ours: tuple[str, ...], theirs: tuple[str, ...]) -> int:
    count = 0
    for one, other in zip(ours[-2::-1], theirs[-2::-1], strict=False):
        if one != other and _fold(one) != _fold(other):
            break
        count += 1
    return count


class Locator:
    """Looks in `images` if given; else by the label file, beside it, and in the dataset."""

    def __init__(self, dataset: Path, images: Path | None) -> None:
        self._dataset = dataset
        self._images = images
        self._index = cache(_Index)
        self._subfolders = cache(_subfolders)
        self._twin = cache(twin)
        self._roots: dict[Path, list[Path]] = {}

    def find(self, entry: Entry) -> list[Path]:
        """Return the entry's picture; no path if it is missing, several if it is ambiguous."""
        if entry.path:
            return [entry.path]
        for name in filter(None, (entry.name, entry.alias)):
            found = self._search(name, entry.origin) or self._search(
                _UPLOAD_PREFIX.sub("", unquote(name)), entry.origin
            )
            if found:
                return found
        return []

    def roots(self, origin: Path) -> list[Path]:
        """Return the folders in which a label file's pictures are sought, in order."""
        if self._images:
            return [self._images]
        if origin not in self._roots:
            home, stem = origin.parent, origin.stem.lower()
            nearby = self._subfolders(home.parent)
            usual = [folder for folder in nearby if folder.name.lower() in PICTURE_FOLDERS]
            nested = [inner for folder in usual for inner in self._subfolders(folder)]
            # instances_val2017.json goes with val2017, instances_default.json with images/default.
            named = [f for f in nearby + nested if stem.endswith(f"_{f.name.lower()}")]
            roots = [self._twin(home, "labels", "images"), home, *named, *usual, self._dataset]
            self._roots[origin] = [root for root in dict.fromkeys(roots) if root.is_dir()]
        return self._roots[origin]

    def _search(self, name: str, origin: Path) -> list[Path]:
        parts = _parts(name)
        if not parts:
            return []
        if name.startswith("..") and not self._images:
            beside = os.path.normpath(os.path.join(origin.parent, name.replace("\\", "/")))
            if os.path.isfile(beside):
                return [Path(beside)]
        for root in self.roots(origin):
            if found := self._index(root).matches(parts):
                return found
        if not self._images and os.path.isabs(name) and os.path.isfile(name):
            return [Path(name)]
        return []


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as listing:
            return sorted(Path(entry.path) for entry in listing if entry.is_dir())
    except PermissionError:  # Above the dataset, a shared computer may forbid listing.
        return []
