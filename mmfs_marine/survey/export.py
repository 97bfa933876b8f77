"""Hand results, as reviewed, to other tools."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mmfs_marine.io.exports import ExportedBox, ExportedPicture, write_coco, write_viame, write_yolo
from mmfs_marine.io.video import sample_number
from mmfs_marine.structures import InputError
from mmfs_marine.survey.decisions import Decisions
from mmfs_marine.survey.results import Results, picture_name
from mmfs_marine.survey.tables import COLUMNS

_FILE_SUFFIXES = {"coco": ".json", "viame": ".csv", "yolo": None}
_ORIGIN = "Model-labelled by mmfs-marine, with the changes of any review."


class _Kept(NamedTuple):
    """A kept picture: its boxes under its input's name, and its JPEG with a name for a copy."""

    picture: ExportedPicture
    is_video: bool
    path: Path
    copy_name: str


def export(folder: Path, out: Path, *, format: str) -> int:
    """Write a run as `coco`, `viame` or `yolo`, and return the number of boxes.

    Rejected animals are left out. If `out` ends in .json (COCO) or .csv (VIAME), it is one file
    that names the original inputs. Otherwise it is a new folder: a dataset with its pictures,
    or for VIAME one file for each video and one for all stills.
    """
    if format not in _FILE_SUFFIXES:
        raise InputError(f"Unknown format {format!r}. Choose from {', '.join(_FILE_SUFFIXES)}.")
    results = Results(folder)
    is_file = out.suffix.lower() == _FILE_SUFFIXES[format]
    own = [folder / name for name in (*COLUMNS, "run.json")]
    if out.resolve() in [path.resolve() for path in own]:
        raise InputError(f"{out} is part of the results. Choose another --out.")
    if not is_file and out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder. Remove it, or choose another --out.")

    kept = list(_kept_pictures(results))
    named = [box.species for item in kept for box in item.picture.boxes]
    species = list(dict.fromkeys([*results.settings.species, *named]))
    if format == "viame":
        _export_viame(kept, out, results.settings.fps, is_file)
    elif is_file:
        write_coco(out, species, [_renamed(k) if k.is_video else k.picture for k in kept], _ORIGIN)
    elif format == "coco":
        write_coco(out / "annotations.json", species, _copied(kept, out), _ORIGIN)
    else:
        write_yolo(out, species, _copied(kept, out / "images"))
    return len(named)


def _kept_pictures(results: Results) -> Iterator[_Kept]:
    """Yield every kept picture, with track numbers that no two files share."""
    stills, earlier_tracks = count(), 0
    for record in map(Decisions(results.folder).apply, results.records()):
        for frame, shown in record.by_frame().items():
            boxes = [
                ExportedBox(track.species, box.score, box.xyxy, earlier_tracks + track.number)
                for track, box in shown
            ]
            time_s, fps = record.times[frame], results.settings.fps
            number = sample_number(time_s, fps) if record.is_video else next(stills)
            yield _Kept(
                ExportedPicture(record.file, record.width, record.height, boxes, number),
                record.is_video,
                results.frame_path(record.key, frame),
                picture_name(record, frame),
            )
        earlier_tracks += len(record.tracks)


def _renamed(item: _Kept) -> ExportedPicture:
    return replace(item.picture, name=item.copy_name)


def _copied(kept: Sequence[_Kept], folder: Path) -> Iterator[ExportedPicture]:
    for item in kept:
        (folder / item.copy_name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(item.path, folder / item.copy_name)
        yield _renamed(item)


def _export_viame(kept: Sequence[_Kept], out: Path, fps: float, is_file: bool) -> None:
    files: dict[Path, list[_Kept]] = {out: []} if is_file else {}
    for item in kept:
        name = f"{item.picture.name}.csv" if item.is_video else "stills.csv"
        files.setdefault(out if is_file else out / name, []).append(item)
    for path, items in files.items():
        has_video = any(item.is_video for item in items)
        write_viame(path, [item.picture for item in items], fps if has_video else None)
