"""The work on one file, journalled frame by frame so that it can be taken up again."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from mmfs_marine.io.durable import Journal
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.io.video import Frame, read_frames
from mmfs_marine.structures import Detections, InputError
from mmfs_marine.survey.drawing import save_jpeg, write_annotated
from mmfs_marine.survey.records import Record
from mmfs_marine.survey.results import Results
from mmfs_marine.survey.sources import Source
from mmfs_marine.survey.tracks import Sample, make_tracks

EMPTY_FRAME_EVERY_S = 10
"""Of frames without detections, one in this many seconds is kept, to look for missed animals."""


class Job:
    """One file, for the worker that holds its lock."""

    def __init__(self, results: Results, source: Source) -> None:
        self.source = source
        self._results = results
        self._key = results.key(source.name)
        self._journal = Journal(results.record_path(self._key).with_name("journal.jsonl"))
        self._problem, self._retry = "", False
        self.resumed = len(self._journal.entries)

    def frames(self) -> Iterator[Frame]:
        """Yield the frames still to do. A fault in the file ends them, and is recorded."""
        path, done = self.source.path, self._journal.entries
        try:
            if self.source.is_video:
                after = done[-1]["frame"] if done else -1
                yield from read_frames(path, self._results.settings.fps, after)
            elif not done:
                yield Frame(0, 0.0, read_picture(path))
        except InputError as error:
            message = str(error).removeprefix(f"{path}: ")
            for spelling in (repr(str(path)), str(path)):
                message = message.replace(spelling, self.source.name)
            # A drive that was unplugged may be back for the next run.
            self._problem, self._retry = message, isinstance(error.__cause__, OSError)

    def add(self, frame: Frame, candidates: Detections) -> None:
        """Store the candidates that pass their thresholds, and the frame if it is of use."""
        height, width = frame.pixels.shape[:2]
        thresholds = np.array(self._results.settings.thresholds, np.float32)
        found = candidates[candidates.scores >= thresholds[candidates.labels]]
        boxes_xyxy = found.boxes_xyxy.astype(float).clip(0, [width, height] * 2).round(1).tolist()
        rows = [
            [int(label), round(float(score), 4), x1, y1, x2, y2]
            for label, score, (x1, y1, x2, y2) in zip(
                found.labels, found.scores, boxes_xyxy, strict=True
            )
            if x1 < x2 and y1 < y2
        ]
        last = self._journal.entries[-1] if self._journal.entries else None
        kept = bool(
            rows
            or last is None
            or last["rows"]
            or frame.time_s // EMPTY_FRAME_EVERY_S > last["time_s"] // EMPTY_FRAME_EVERY_S
        )
        if kept:
            path = self._results.frame_path(self._key, frame.number)
            save_jpeg(path, Image.fromarray(frame.pixels), 85 if self.source.is_video else 92)
        when = {"frame": frame.number, "time_s": frame.time_s}
        self._journal.append({**when, "size": [width, height], "kept": kept, "rows": rows})

    def finish(self) -> None:
        """Link the detections, and store the file's record and annotated pictures."""
        settings, entries = self._results.settings, self._journal.entries
        samples = [Sample(entry["frame"], entry["time_s"], entry["rows"]) for entry in entries]
        width, height = entries[0]["size"] if entries else (0, 0)
        is_timed = self.source.is_video and entries
        record = Record(
            key=self._key,
            file=self.source.name,
            is_video=self.source.is_video,
            width=width,
            height=height,
            duration_s=entries[-1]["time_s"] + 1 / settings.fps if is_timed else 0.0,
            times={entry["frame"]: entry["time_s"] for entry in entries if entry["kept"]},
            tracks=make_tracks(samples, settings.species, settings.fps),
            problem=self._problem,
            retry=self._retry or not entries,
        )
        write_annotated(self._results, record)
        self._results.save(record)
        if not record.retry:
            self._journal.path.unlink()
