"""Run a detector over a survey. Any number of processes may run on one results folder.

They share nothing but that folder. Each claims the next free file by a lock, so a worker's
death costs only the frame it was on: its lock falls free, and another takes up its journal.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, Timeout
from tqdm import tqdm

from mmfs_marine.io.video import Frame, duration_s
from mmfs_marine.structures import Detector, InputError
from mmfs_marine.survey.decisions import Decisions
from mmfs_marine.survey.drawing import boxed_video_path, write_boxed_video
from mmfs_marine.survey.job import Job
from mmfs_marine.survey.results import Results, Settings, lock
from mmfs_marine.survey.sources import Source, find_sources
from mmfs_marine.survey.tables import publish

DEFAULT_FPS = 2.0
_PUBLISH_EVERY_S = 60.0

_T = TypeVar("_T")


@dataclass(frozen=True)
class Summary:
    """How many files have each status of `files.csv`, and the sum of each species' MaxN."""

    statuses: Counter[str]
    counts: Counter[str]


def detect(
    detector: Detector,
    inputs: Sequence[Path],
    out: Path,
    *,
    model_id: str,
    min_score: float | None = None,
    fps: float = DEFAULT_FPS,
    boxed_video: bool = False,
    progress: bool = False,
) -> Summary:
    """Find and count animals in pictures, videos and folders. The same call resumes.

    `model_id` is any text that changes when the model does, such as its file's digest.
    `min_score` takes the place of the detector's thresholds.
    """
    if not 0 < fps < math.inf:
        raise InputError(f"--fps is {fps:g}. Give the frames to read each second, above 0.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score is {min_score:g}. Give a score from 0 to 1.")
    thresholds = [float(t) if min_score is None else min_score for t in detector.thresholds]
    sources = find_sources(inputs)
    settings = Settings(model_id, list(detector.species), thresholds, fps)
    results = Results.start(out, settings, sources)

    with tqdm(total=0, unit="frame", smoothing=0.05, disable=None if progress else True) as bar:
        worker = _Worker(detector, results, sources, bar)
        while worker.work_through_free_files():
            time.sleep(0.5)
    publish(out)

    summary, decisions = Summary(Counter(), Counter()), Decisions(out)
    for record in map(decisions.apply, Results(out).records()):
        summary.statuses[record.status] += 1
        summary.counts.update(
            {count.species: count.maxn for count in record.counts(settings.species)}
        )
        if boxed_video and record.is_video and record.times:
            with lock(out, record.key):
                outdated = record.retry or decisions.ever_touched(record.key)
                if outdated or not boxed_video_path(results, record).exists():
                    write_boxed_video(results, record)
    return summary


class _Worker:
    """One process's share of a run."""

    def __init__(
        self, detector: Detector, results: Results, sources: Sequence[Source], bar: tqdm
    ) -> None:
        self._detector, self._results, self._bar = detector, results, bar
        self._claims: dict[Source, BaseFileLock] = {}
        self._publish_at = time.monotonic() + _PUBLISH_EVERY_S
        fps = results.settings.fps
        self._frames_left = {
            source: math.ceil(duration_s(source.path) * fps) if source.is_video else 1
            for source in sources
            if not self._is_finished(source)
        }
        bar.reset(total=sum(self._frames_left.values()))

    def work_through_free_files(self) -> bool:
        """Do each file that nobody holds, and tell whether others are still at work."""
        try:
            with closing(_prefetched(self._claimed_frames())) as steps:
                for source, job, frame in steps:
                    if job is not None and frame is not None:
                        job.add(frame, self._detector(frame.pixels))
                        self._frames_left[source] -= 1
                        self._bar.update()
                        continue
                    if job is not None:
                        job.finish()
                        self._publish_now_and_then()
                    self._claims.pop(source).release()
                    self._bar.total -= self._frames_left.pop(source)
        finally:
            while self._claims:
                self._claims.popitem()[1].release()
        return bool(self._frames_left)

    def _claimed_frames(self) -> Iterator[tuple[Source, Job | None, Frame | None]]:
        """Yield each claimed file's frames, then no frame. A finished file has no job either."""
        for source in list(self._frames_left):
            claim = lock(self._results.folder, self._results.key(source.name))
            try:
                claim.acquire(blocking=False)
            except Timeout:
                continue
            self._claims[source] = claim
            job = None if self._is_finished(source) else Job(self._results, source)
            if job is not None:
                self._frames_left[source] -= job.resumed
                self._bar.total -= job.resumed
                yield from ((source, job, frame) for frame in job.frames())
            yield source, job, None

    def _is_finished(self, source: Source) -> bool:
        record = self._results.record(source.name)
        return record is not None and not record.retry

    def _publish_now_and_then(self) -> None:
        """Keep the tables of a long run fresh, for at most a twentieth of its time."""
        start = time.monotonic()
        if start >= self._publish_at:
            publish(self._results.folder)
            end = time.monotonic()
            self._publish_at = end + max(_PUBLISH_EVERY_S, 20 * (end - start))


def _prefetched(items: Iterator[_T], ahead: int = 2) -> Generator[_T, None, None]:
    """Yield `items` while a thread makes the next ones, so decoding overlaps the network."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, items, None) for _ in range(ahead))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
