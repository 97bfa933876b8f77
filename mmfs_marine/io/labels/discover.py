"""Tell which format a file or folder is in, and read it into a draft."""

from pathlib import Path

from mmfs_marine.io.labels import coco, yolo
from mmfs_marine.io.labels.draft import Draft, Entry
from mmfs_marine.io.labels.text import read_text
from mmfs_marine.io.pictures import PICTURE_SUFFIXES, find_files


def read_draft(source: Path) -> Draft:
    """Return what the labels at `source` say."""
    draft = Draft()
    files = find_files(source, {".json"}) if source.is_dir() else [source]
    if files:
        coco.read(read_text(files[0]), files[0], draft)
    elif texts := [path for path in find_files(source, {".txt"}) if not yolo.is_names_file(path)]:
        yolo.read(texts, None, draft)
    else:
        for path in find_files(source, PICTURE_SUFFIXES):
            owner = draft.add_picture(Entry(path.name, path, fractions=True, path=path))
            label = draft.add_species(path.relative_to(source).parts[0], path)
            draft.add_box(owner, label, (0, 0, 1, 1))
    return draft
