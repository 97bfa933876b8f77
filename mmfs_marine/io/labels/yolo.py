"""YOLO: one text file a picture, with the species in ``data.yaml`` or a names file."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from mmfs_marine.io.labels.draft import (
    LARGEST_FRACTION,
    Draft,
    Entry,
    NotLabelsError,
    Split,
    around,
    enclose,
    split_named,
    split_of_folders,
)
from mmfs_marine.io.labels.locate import fold, twin
from mmfs_marine.io.labels.text import number, read_text, read_yaml
from mmfs_marine.io.pictures import PICTURE_SUFFIXES, is_system_name
from mmfs_marine.structures import InputError

YAML_SUFFIXES = (".yaml", ".yml")

_NAMES_FILES = frozenset({"classes.txt", "labels.txt", "names.txt", "_darknet.labels"})
_BOX_LINE = re.compile(r"^\s*\d\S*([ \t,;]+[-+.\d][-+.,\deE]*){4}", re.MULTILINE)


def is_names_file(path: Path) -> bool:
    """Whether a file's name is one under which YOLO tools list the species."""
    return path.suffix.lower() in (".names", *YAML_SUFFIXES) or path.name.lower() in _NAMES_FILES


def holds_boxes(path: Path) -> bool:
    """Whether a text file has a line of labels, unlike a README or a list of pictures."""
    with path.open(encoding="utf-8-sig", errors="ignore") as file:
        return bool(_BOX_LINE.search(file.read(4096).replace("\0", "")))


def find_names(folder: Path) -> Path:
    """Return the file that names the species of the labels in `folder`: the nearest above."""
    for parent in (folder, *folder.parents[:2]):
        files = [
            p for p in sorted(parent.iterdir()) if is_names_file(p) and not is_system_name(p.name)
        ]
        lists = {path: names for path in files if (names := _names_if_any(path))}
        if lists:
            (first, names), *others = lists.items()
            for other, other_names in others:
                if other_names != names:
                    raise InputError(
                        f"{first} and {other} list different species. Name the right one as the "
                        "dataset."
                    )
            return first
    raise InputError(
        f"{folder}: holds YOLO labels, but nothing names their species. Put data.yaml or "
        "classes.txt, with one name a line, beside them."
    )


def _names_if_any(path: Path) -> dict[int, str]:
    try:
        return read_names(path)
    except InputError:
        if path.suffix.lower() in YAML_SUFFIXES and not path.stem.lower().startswith("data"):
            return {}  # The settings of some other program.
        raise


def read_names(path: Path) -> dict[int, str]:
    """Return the species by class number."""
    if path.suffix.lower() not in YAML_SUFFIXES:
        lines = read_text(path).rstrip().split("\n")
        if not all(line.strip() for line in lines):
            raise InputError(
                f"{path}: has an empty line, which would shift the class numbers. Remove it."
            )
        return {index: line.strip() for index, line in enumerate(lines)}

    settings = _settings(path)
    names = settings["names"]
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(
        re.fullmatch(r"\d{1,9}", str(key)) and isinstance(name, str) for key, name in pairs
    ):
        raise InputError(f"{path}: `names` must be a list of species, or map numbers to them.")
    if settings.get("nc", str(len(pairs))) != str(len(pairs)):
        raise InputError(f"{path}: `nc` disagrees with its {len(pairs)} names. Correct one.")
    return dict(sorted((int(key), name.strip()) for key, name in pairs))


def _settings(path: Path) -> dict:
    content = read_yaml(path)
    settings = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
    if "names" not in settings:
        raise NotLabelsError(f"{path}: has no `names`, so it does not describe a YOLO dataset.")
    return settings


def dataset_folder(names_file: Path) -> Path:
    """Return the folder that a names file describes: its `path` if that is on this computer."""
    home = names_file.parent
    if names_file.suffix.lower() in YAML_SUFFIXES:
        stated = _settings(names_file).get("path")
        if (
            isinstance(stated, str)
            and os.path.isdir(home / stated)
            and not any(home.glob("**/labels"))
        ):
            return (home / stated).resolve()
    return home


def read_folder(folder: Path, files: Sequence[Path], names_file: Path | None) -> Draft | None:
    """Read the YOLO labels among a folder's files, if there are any."""
    pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
    stems = {path.stem for path in pictures}
    texts = [path for path in files if path.suffix.lower() == ".txt" and not is_names_file(path)]
    with_boxes = set(filter(holds_boxes, texts))
    homes = {path.parent for path in with_boxes}
    homes |= {p.parent for p in texts if "labels" in map(str.lower, p.parts[-3:-1])}
    chosen: list[Path] = []
    others: list[Path] = []
    for path in (path for path in texts if path.parent in homes):
        is_labels = path in with_boxes or path.stem in stems or not path.stat().st_size
        (chosen if is_labels else others).append(path)
    if not chosen:
        return None
    draft = read_files(chosen, names_file)
    for path in others:
        if "readme" not in path.stem.lower() and not split_named(path.stem):
            draft.warn("passed-over", f"Passed over {path}: it holds no line of YOLO labels.")
    for entry in draft.entries:
        entry.split = entry.split or split_of_folders(entry.origin.relative_to(folder).parts[:-1])
    _add_backgrounds(draft, pictures)
    return draft


def _add_backgrounds(draft: Draft, pictures: Sequence[Path]) -> None:
    """YOLO tools write no file for a picture without animals."""
    homes = {entry.origin.parent: entry for entry in draft.entries}
    homes |= {twin(home, "labels", "images"): entry for home, entry in homes.items()}
    labelled = {(entry.origin.parent, fold(entry.origin.stem)) for entry in draft.entries}
    empty = [
        Entry(path.name, path, split=other.split, path=path)
        for path in pictures
        if (other := homes.get(path.parent))
        and (other.origin.parent, fold(path.stem)) not in labelled
    ]
    if empty:
        draft.entries += empty
        draft.warn(
            "no-label-file",
            f"{len(empty)} picture(s), such as {empty[0].path}, have no label file and are read "
            "as showing no animal. Move away any that are just not labelled yet.",
        )


def read_files(files: Sequence[Path], names_file: Path | None) -> Draft:
    """Read label files. Without `names_file`, each folder finds its own."""
    draft = Draft(format="YOLO")
    by_folder: dict[Path, list[Path]] = {}
    for path in files:
        by_folder.setdefault(path.parent, []).append(path)
    for folder, paths in by_folder.items():
        source = names_file or find_names(folder)
        labels = draft.declare_species(read_names(source), source)
        pictures, split = twin(folder, "labels", "images"), _stated_split(source, folder)
        for path in paths:
            entry = Entry(f"{pictures}/{path.stem}", path, fractions=True, split=split)
            owner = draft.add_picture(entry)
            for where, key, xyxy in _boxes(path):
                if key not in labels:
                    raise InputError(
                        f"{where}: class {key:g} is not among the {len(labels)} names in "
                        f"{source}, which count from 0. Add the species there."
                    )
                draft.add_box(owner, labels[int(key)], xyxy)
    return draft


def _stated_split(names_file: Path, folder: Path) -> Split | None:
    """Return the split under which ``data.yaml`` lists a folder, whatever path leads to it."""
    if names_file.suffix.lower() not in YAML_SUFFIXES:
        return None

    def last_name(path: object) -> list[str]:
        names = re.split(r"[/\\]", str(path).lower())
        return [name for name in names if name not in ("", "images", "labels")][-1:]

    settings = _settings(names_file)
    for split in get_args(Split):
        stated = settings.get(split)
        for path in stated if isinstance(stated, list) else [stated]:
            if isinstance(path, str) and last_name(path) == last_name(folder):
                return split
    return None


def _boxes(path: Path) -> Iterator[tuple[str, float, tuple[float, ...]]]:
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        where = f"{path}, line {line_number}"
        key, *values = (number(field, where) for field in fields)
        xyxy: tuple[float, ...]
        if len(values) in (4, 5):  # A fifth is a prediction's score.
            xyxy = around(*values[:4])
        elif len(values) >= 6 and len(values) % 2 == 0:
            xyxy = enclose(values[::2], values[1::2])
        else:
            raise InputError(
                f"{where}: has {len(fields)} values. A line is a class number and then centre x, "
                "centre y, width and height, or a polygon's x y pairs. Keypoints are not read."
            )
        if max(xyxy) > LARGEST_FRACTION:
            raise InputError(
                f"{where}: these look like pixels. YOLO takes fractions of the picture's size, "
                "from 0 to 1; divide by its width and height."
            )
        yield where, key, xyxy
