"""A folder with one subfolder of pictures for each species. The whole picture is the box."""

from collections.abc import Sequence
from pathlib import Path

from mmfs_marine.io.labels.draft import Draft, Entry, split_of_folders
from mmfs_marine.io.labels.locate import PICTURE_FOLDERS
from mmfs_marine.io.pictures import is_system_name


def read(folder: Path, pictures: Sequence[Path], draft: Draft) -> None:
    """Add the pictures that lie in a species' folder, directly or under ``train`` and the like."""
    loose = []
    for path in pictures:
        above = path.relative_to(folder).parts[:-1]
        names = [name for name in above if not _is_structure(name)]
        if not names:
            loose.append(path)
            continue
        split = split_of_folders(above)
        entry = Entry(path.name, path, fractions=True, split=split, path=path, unboxed=True)
        draft.add_box(draft.add_picture(entry), draft.add_species(names[0], path), (0, 0, 1, 1))
    if not draft.entries:
        return
    if loose:
        draft.warn(
            "passed-over",
            f"{len(loose)} picture(s), such as {loose[0]}, are in no species' folder and are left "
            "out.",
        )
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not is_system_name(child.name) and not _is_structure(child.name):
            draft.add_species(child.name, child)  # An empty one is a species without supports.


def _is_structure(name: str) -> bool:
    return name.lower() in PICTURE_FOLDERS or split_of_folders([name]) is not None
