"""Tell which format a file or folder is in, and read it into a draft."""

import re
from pathlib import Path

import msgspec

from mmfs_marine.io.labels import coco, cvat, labelme, species_folders, tables, voc, yolo
from mmfs_marine.io.labels.draft import Draft, NotLabelsError, split_named, split_of_folders
from mmfs_marine.io.labels.locate import twin
from mmfs_marine.io.labels.text import parse_json, read_text, read_xml
from mmfs_marine.io.pictures import PICTURE_SUFFIXES, find_files
from mmfs_marine.structures import InputError

_DOCUMENT_SUFFIXES = frozenset({".json", ".xml", ".csv", ".tsv"})
_ONE_FILE_A_PICTURE = ("VOC XML", "LabelMe")
_LABEL_FOLDERS = ("labels", "annotations")
_BOX_WORDS = re.compile(rb"box|annotat|polygon|region|points|x_?min|x1", re.IGNORECASE)
_ADVICE = (
    "Give a COCO, YOLO, VOC, CVAT, LabelMe, VIAME or CSV export, or a folder with one subfolder "
    "of pictures for each species."
)


class _JsonKeys(msgspec.Struct):
    images: msgspec.Raw = msgspec.Raw()
    annotations: msgspec.Raw = msgspec.Raw()
    categories: msgspec.Raw = msgspec.Raw()
    shapes: msgspec.Raw = msgspec.Raw()


def read_draft(source: Path) -> Draft:
    """Return what the labels at `source` say."""
    suffix = source.suffix.lower()
    if source.is_dir():
        return _read_folder(source)
    if not source.is_file():
        raise InputError(f"{source}: there is no such file or folder.")
    if yolo.is_names_file(source):
        folder = yolo.dataset_folder(source)
        files = find_files(folder, {".txt", *PICTURE_SUFFIXES})
        if draft := yolo.read_folder(folder, files, source):
            return draft
        raise InputError(f"{source}: no YOLO label files were found under {folder}.")
    if suffix == ".txt" and (yolo.holds_boxes(source) or not source.stat().st_size):
        return yolo.read_files([source], None)
    if suffix in _DOCUMENT_SUFFIXES or suffix == ".txt":
        return _read_document(source)
    fix = {".zip": "Unpack it first.", ".xlsx": 'Save it as "CSV UTF-8".'}.get(suffix, _ADVICE)
    raise InputError(f"{source}: is not a kind of label file that can be read. {fix}")


def _read_document(path: Path) -> Draft:
    if not path.stat().st_size:
        raise InputError(f"{path}: is empty. Export the labels again, or remove it.")
    draft = Draft()
    suffix = path.suffix.lower()
    if suffix == ".json":
        text = read_text(path)
        keys = parse_json(text, _JsonKeys | list[msgspec.Raw], path)
        if isinstance(keys, _JsonKeys) and keys.shapes:
            draft.format = "LabelMe"
            labelme.read(text, path, draft)
        elif isinstance(keys, _JsonKeys) and keys.categories and (keys.images or keys.annotations):
            draft.format = "COCO JSON"
            coco.read(text, path, draft)
        else:
            raise NotLabelsError(
                f"{path}: is neither COCO JSON (with images, annotations and categories) nor "
                "LabelMe (with shapes). Export the labels as COCO."
            )
    elif suffix == ".xml":
        root = read_xml(path)
        if root.tag not in ("annotation", "annotations"):
            raise NotLabelsError(
                f"{path}: starts with <{root.tag}>, so it is neither VOC XML (<annotation>) nor "
                "CVAT XML (<annotations>)."
            )
        draft.format = "VOC XML" if root.tag == "annotation" else "CVAT XML"
        (voc if root.tag == "annotation" else cvat).read(root, path, draft)
    else:
        draft.format = tables.read(path, draft)
    return draft


def _read_folder(folder: Path) -> Draft:
    files = find_files(folder, {".txt", *_DOCUMENT_SUFFIXES, *PICTURE_SUFFIXES})
    drafts: dict[Path, Draft] = {}
    unknown: dict[Path, str] = {}
    for path in files:
        if path.suffix.lower() in _DOCUMENT_SUFFIXES:
            try:
                drafts[path] = _read_document(path)
            except NotLabelsError as error:
                unknown[path] = str(error)
    if draft := yolo.read_folder(folder, files, None):
        drafts[draft.entries[0].origin] = draft
    if not drafts:
        return _read_pictures_alone(folder, files, unknown)
    draft = _combine(folder, drafts)
    # A stray file beside label files, and of their type, may be one of them, damaged.
    kinds = {(path.parent, path.suffix) for path in drafts}
    for path, message in unknown.items():
        if (path.parent, path.suffix) in kinds:
            draft.warn("passed-over", f"Passed over {message}")
    return draft


def _read_pictures_alone(folder: Path, files: list[Path], unknown: dict[Path, str]) -> Draft:
    labels = twin(folder, "images", "labels")
    in_yolo_images = "images" in (folder.name.lower(), folder.parent.name.lower())
    if in_yolo_images and labels.is_dir():
        files = [*files, *find_files(labels, {".txt"})]
        if draft := yolo.read_folder(labels, files, None):
            return draft
    draft = Draft(format="species folders")
    # Beside labels that could not be read, folders are dives or cameras rather than species.
    suspects = [message for path, message in unknown.items() if _mentions_boxes(path)]
    if not suspects and not any(child.name.lower() in _LABEL_FOLDERS for child in folder.iterdir()):
        pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
        species_folders.read(folder, pictures, draft)
    if not draft.entries:
        cause = next(iter([*suspects, *unknown.values()]), "")
        raise InputError(f"{folder}: holds no labels that can be read. {cause or _ADVICE}")
    for message in unknown.values():
        draft.warn("passed-over", f"Passed over {message}")
    return draft


def _mentions_boxes(path: Path) -> bool:
    """Tell labels in some unknown format from credits or a camera's notes."""
    with path.open("rb") as file:
        return bool(_BOX_WORDS.search(file.read(2**16)))


def _combine(folder: Path, drafts: dict[Path, Draft]) -> Draft:
    """Join the label files of one dataset; refuse those that are rival versions of it."""
    examples = {draft.format: path for path, draft in reversed(drafts.items())}
    if len(examples) > 1:
        listed = ", ".join(f"{name} ({path})" for name, path in reversed(examples.items()))
        raise InputError(
            f"{folder}: holds labels in several formats: {listed}. Name the file or subfolder to "
            "read."
        )
    whole = Draft(format=next(iter(examples)))
    if whole.format == "YOLO":
        return next(iter(drafts.values()))
    for_set = whole.format not in _ONE_FILE_A_PICTURE
    splits = {
        path: split_of_folders(path.relative_to(folder).parts[:-1])
        or (split_named(path.stem) if for_set else None)
        for path in drafts
    }
    in_splits = for_set and "train" in splits.values()
    seen: dict[object, Path] = {}
    for path, draft in drafts.items():
        if in_splits and not splits[path]:
            whole.warn("passed-over", f"Passed over {path}: it is in none of the splits.")
            continue
        for entry in draft.entries:
            entry.split = entry.split or splits[path]
            if for_set and len(drafts) > 1:
                rival = seen.setdefault((path.parent, entry.split, entry.name), path)
                if rival != path:
                    raise InputError(
                        f"{rival} and {path} both label {entry.name}. Name the one to read."
                    )
        whole.extend(draft)
    return whole
