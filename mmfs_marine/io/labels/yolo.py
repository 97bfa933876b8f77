"""YOLO: one text file a picture, with the species in ``data.yaml`` or a names file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmfs_marine.io.labels.draft import Draft, Entry, NotLabelsError, enclose
from mmfs_marine.io.labels.locate import twin
from mmfs_marine.io.labels.text import number, read_text, read_yaml
from mmfs_marine.structures import InputError

YAML_SUFFIXES = (".yaml", ".yml")

_NAMES_FILES = frozenset({"classes.txt", "labels.txt", "names.txt", "_darknet.labels"})
_BOX_LINE = re.compile(r"^\s*\d\S*([ \t,;]+[-+.\d][-+.,\deE]*){4}", re.MULTILINE)
# Beyond this, the numbers are pixels rather than a box that hangs over the edge.
_LARGEST_FRACTION = 2.0


def is_names_file(path: Path) -> bool:
    """Whether a file's name is one under which YOLO tools list the species."""
    return path.suffix.lower() in (".names", *YAML_SUFFIXES) or path.name.lower() in _NAMES_FILES


def holds_boxes(path: Path) -> bool:
    """Whether a text file has a line of labels, unlike a README or a list of pictures."""
    with path.open(encoding="utf-8-sig", errors="ignore") as file:
        return bool(_BOX_LINE.search(file.read(4096).replace("\0", "")))


def find_names(folder: Path) -> Path:
    """Return the file that names the species of the labels in `folder`: the nearest above."""
    for parent in (folder, *folder.parents[:3]):
        files = [p for p in sorted(parent.iterdir()) if is_names_file(p) and p.name[0] != "."]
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
    except NotLabelsError:
        return {}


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
        if isinstance(stated, str) and not any(home.glob("**/labels")) and (home / stated).is_dir():
            return (home / stated).resolve()
    return home


def read(files: Sequence[Path], names_file: Path | None, draft: Draft) -> None:
    """Add label files to the draft. Without `names_file`, each folder finds its own."""
    folders: dict[Path, tuple[Path, Path, dict[int, int]]] = {}
    for path in files:
        if path.parent not in folders:
            source = names_file or find_names(path.parent)
            labels = {key: draft.add_species(n, source) for key, n in read_names(source).items()}
            folders[path.parent] = twin(path.parent, "labels", "images"), source, labels
        pictures, source, labels = folders[path.parent]
        owner = draft.add_picture(Entry(f"{pictures}/{path.stem}", path, fractions=True))
        for where, key, xyxy in _boxes(path):
            if key not in labels:
                raise InputError(
                    f"{where}: class {key:g} is not among the {len(labels)} names in {source}, "
                    "which count from 0. Add the species there."
                )
            draft.add_box(owner, labels[int(key)], xyxy)


def _boxes(path: Path) -> Iterator[tuple[str, float, tuple[float, ...]]]:
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        where = f"{path}, line {line_number}"
        key, *values = (number(field, where) for field in fields)
        xyxy: tuple[float, ...]
        if len(values) in (4, 5):  # A fifth is a prediction's score.
            x, y, width, height = values[:4]
            xyxy = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(values) >= 6 and len(values) % 2 == 0:
            xyxy = enclose(values[::2], values[1::2])
        else:
            raise InputError(
                f"{where}: has {len(fields)} values. A line is a class number and then centre x, "
                "centre y, width and height, or a polygon's x y pairs. Keypoints are not read."
            )
        if max(xyxy) > _LARGEST_FRACTION:
            raise InputError(
                f"{where}: these look like pixels. YOLO takes fractions of the picture's size, "
                "from 0 to 1; divide by its width and height."
            )
        yield where, key, xyxy
