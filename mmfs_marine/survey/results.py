"""The results folder. docs/surveys.md describes its files and their format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from mmfs_marine.io.durable import parse_json, write_text
from mmfs_marine.io.pictures import PICTURE_SUFFIXES
from mmfs_marine.structures import InputError
from mmfs_marine.survey.records import Box, Record, Track
from mmfs_marine.survey.sources import Source

FORMAT = 1
"""The version of `run.json`, `records/` and `review.jsonl`. Earlier ones must stay readable."""

_OUTPUTS = ("detections.csv", "counts.csv", "files.csv", "report.html", "annotated", "review.jsonl")


@dataclass(frozen=True)
class Settings:
    """All that decides what is found in a file. A folder holds results for one of these."""

    model: str
    species: list[str]
    thresholds: list[float]
    fps: float


def check_format(version: object, path: Path) -> None:
    """Refuse a stored file that this release cannot read."""
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version}, and this release reads format {FORMAT}. "
            "Upgrade mmfs-marine, or choose another folder if it did not write this one."
        )


def picture_name(record: Record, frame: int) -> str:
    """Return a relative JPEG name for a still or frame, which no other in the run shares."""
    if record.is_video:
        return f"{record.file}/{frame:06d}.jpg"
    name = PurePosixPath(record.file)
    inner_suffix = PurePosixPath(name.stem).suffix.lower()
    is_plain_jpeg = name.suffix == ".jpg" and inner_suffix not in PICTURE_SUFFIXES
    return record.file if is_plain_jpeg else f"{record.file}.jpg"


class Results:
    """A folder that `detect` wrote, or is writing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / "run.json"
        if not path.is_file():
            raise InputError(f"{folder} holds no results. Give the --out folder of `detect`.")
        run = parse_json(path.read_bytes(), path)
        check_format(run.get("format"), path)
        self.settings = Settings(**run["settings"])
        self.fingerprints: dict[str, str] = run["files"]
        if any(Path(name).anchor or ".." in Path(name).parts for name in self.fingerprints):
            raise InputError(f"{path} names a file outside its folder. Run `detect` again.")

    @classmethod
    def start(cls, folder: Path, settings: Settings, sources: Sequence[Source]) -> Results:
        """Create or reopen a folder, and add `sources` to its list of files."""
        run = folder / "run.json"
        taken = [name for name in _OUTPUTS if (folder / name).exists()]
        if taken and not run.exists():
            raise InputError(f"{folder / taken[0]} would be overwritten. Choose another --out.")
        with lock(folder, "run"):
            files = {source.name: source.fingerprint for source in sources}
            if run.exists():
                earlier = cls(folder)
                earlier._check_same_settings(settings)
                files = earlier._with_files(files)
            listed = dict(sorted(files.items()))
            content = {"format": FORMAT, "settings": asdict(settings), "files": listed}
            write_text(run, json.dumps(content, indent=1))
        return cls(folder)

    def key(self, name: str) -> str:
        """Return the name of a file's folder under `records/`."""
        return hashlib.sha256(f"{name}\0{self.fingerprints[name]}".encode()).hexdigest()[:20]

    def record_path(self, key: str) -> Path:
        return self.folder / "records" / key / "record.json"

    def frame_path(self, key: str, frame: int) -> Path:
        """Return where a still or frame is kept, as a JPEG without boxes or metadata."""
        return self.record_path(key).with_name(f"{frame:06d}.jpg")

    def record(self, name: str) -> Record | None:
        """Return the model's results for a file, or None if it is not finished."""
        path = self.record_path(self.key(name))
        if not path.exists():
            return None
        stored = parse_json(path.read_bytes(), path)
        stored["times"] = {int(frame): time_s for frame, time_s in stored["times"].items()}
        stored["tracks"] = [
            Track(**track | {"boxes": [Box(*box) for box in track["boxes"]]})
            for track in stored["tracks"]
        ]
        return Record(**stored | {"key": self.key(name), "file": name})

    def records(self) -> Iterator[Record]:
        """Yield the finished files in order of name, holding one in memory at a time."""
        return filter(None, map(self.record, self.fingerprints))

    def save(self, record: Record) -> None:
        """Store a file's results, which marks it as finished."""
        stored = vars(record) | {"tracks": [vars(track) for track in record.tracks]}
        write_text(self.record_path(record.key), json.dumps(stored))

    def _check_same_settings(self, settings: Settings) -> None:
        names = {"model": "model", "thresholds": "--min-score", "fps": "--fps", "species": "model"}
        for field, name in names.items():
            if getattr(settings, field) != getattr(self.settings, field):
                raise InputError(
                    f"{self.folder} holds results from another {name}. Choose another --out, "
                    f"or resume with the settings in {self.folder / 'run.json'}."
                )

    def _with_files(self, files: dict[str, str]) -> dict[str, str]:
        """Merge lists of files, unless that would drop a recording or count one twice."""
        absent = {mark: name for name, mark in self.fingerprints.items() if name not in files}
        merged = dict(self.fingerprints)
        for name, mark in files.items():
            if name in merged and mark in ("", merged[name]):
                continue
            if name in merged and self._was_read(name):
                raise InputError(
                    f"{self.folder} holds results for a different file named {name}. "
                    "Choose another --out."
                )
            if mark in absent and self._was_read(absent[mark]):
                raise InputError(
                    f"{name} is already in {self.folder} as {absent[mark]}, and would be counted "
                    "twice. Give the same inputs as before, or choose another --out."
                )
            merged[name] = mark
        return merged

    def _was_read(self, name: str) -> bool:
        record = self.record(name)
        return record is not None and not record.problem


def lock(folder: Path, name: str) -> FileLock:
    """Return a lock among processes, which the system frees when its holder dies."""
    return FileLock(folder / "records" / "locks" / name, thread_local=False)
