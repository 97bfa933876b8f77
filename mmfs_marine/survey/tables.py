"""The CSV files and the report, which are made anew from the records and the decisions."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from mmfs_marine.io.durable import replacing, write_text
from mmfs_marine.io.exports import csv_text
from mmfs_marine.survey.decisions import Decisions
from mmfs_marine.survey.drawing import write_annotated
from mmfs_marine.survey.records import Record
from mmfs_marine.survey.report import Report
from mmfs_marine.survey.results import Results, lock

_STAMP = "records/published"
_DETECTION = ("file", "frame", "time_s", "track", "species", "score", "x1", "y1", "x2", "y2")
COLUMNS = {
    "detections.csv": _DETECTION,
    "counts.csv": ("file", "species", "maxn", "frame", "time_s", "tracks"),
    "files.csv": ("file", "status", "message"),
    "reviewed.csv": (*_DETECTION, "review"),
}


def count_rows(record: Record, species: Sequence[str]) -> Iterator[tuple[object, ...]]:
    for name, maxn, frame, tracks in record.counts(species):
        if record.is_video:
            yield (
                record.file,
                name,
                maxn,
                frame,
                "" if frame is None else record.times[frame],
                tracks,
            )
        else:
            yield record.file, name, maxn, "", "", ""


def _detection_rows(record: Record) -> Iterator[tuple[object, ...]]:
    for frame, shown in record.by_frame(rejected=True).items():
        for track, box in shown:
            when = (frame, record.times[frame], track.number) if record.is_video else ("", "", "")
            yield record.file, *when, track.species, box.score, *box.xyxy, track.verdict


def published_state(folder: Path) -> str:
    """Return a digest of what the tables were last made from, or nothing."""
    stamp = folder / _STAMP
    return stamp.read_text() if stamp.exists() else ""


def publish(folder: Path) -> None:
    """Bring the tables, the report and the pictures of reviewed files up to date."""
    with lock(folder, "tables"):
        results, decisions = Results(folder), Decisions(folder)
        names = [name for name in COLUMNS if decisions.lines or name != "reviewed.csv"]
        state = _state(results, decisions)
        complete = all((folder / name).exists() for name in (*names, "report.html"))
        if complete and published_state(folder) == state:
            return
        report = Report(results)
        with ExitStack() as stack:
            tables = {name: stack.enter_context(replacing(folder / name)) for name in names}
            for name, table in tables.items():
                table.write(csv_text([COLUMNS[name]]).encode())
            for found in results.records():
                reviewed = decisions.apply(found)
                rows = {
                    "detections.csv": (row[:-1] for row in _detection_rows(found)),
                    "counts.csv": count_rows(reviewed, results.settings.species),
                    "files.csv": iter([(found.file, found.status, found.problem)]),
                    "reviewed.csv": _detection_rows(reviewed),
                }
                for name, table in tables.items():
                    table.write(csv_text(rows[name]).encode())
                if decisions.ever_touched(found.key):
                    write_annotated(results, reviewed)
                report.add(reviewed)
        write_text(folder / "report.html", report.html())
        write_text(folder / _STAMP, state)


def _state(results: Results, decisions: Decisions) -> str:
    paths = (results.record_path(results.key(name)) for name in results.fingerprints)
    written = [path.exists() and path.stat().st_mtime_ns for path in paths]
    return hashlib.sha256(repr((written, decisions.lines)).encode()).hexdigest()
