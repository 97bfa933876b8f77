"""What was found in one file, and the counts that follow from it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["undecided", "confirmed", "renamed", "rejected", "added"]


class Box(NamedTuple):
    """An animal in one frame. A still is frame 0 of its file."""

    frame: int
    score: float
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.x1, self.y1, self.x2, self.y2


@dataclass(frozen=True)
class Track:
    """Boxes linked through a video, or a single box in a still. One card in a review.

    `id` is fixed by the track's first box, and decisions refer to it. `number` is for people.
    `agreement` is the share of the track's vote that went to its species.
    """

    id: str
    number: int
    species: str
    agreement: float
    boxes: Sequence[Box]
    verdict: Verdict = "undecided"

    @property
    def best(self) -> Box:
        return max(self.boxes, key=lambda box: box.score)

    @property
    def certainty(self) -> float:
        return self.best.score * self.agreement


class Count(NamedTuple):
    """MaxN of one species in one file, and the first frame that shows that many."""

    species: str
    maxn: int
    frame: int | None
    tracks: int


@dataclass(frozen=True)
class Record:
    """The results of one file. `times` holds the time of each frame that is kept as a picture.

    `problem` says why the file was not read to its end, and `retry` that another run may
    get further.
    """

    key: str
    file: str
    is_video: bool
    width: int
    height: int
    duration_s: float
    times: dict[int, float]
    tracks: Sequence[Track]
    problem: str
    retry: bool

    @property
    def status(self) -> str:
        return "unreadable" if self.problem else "ok" if self.tracks else "empty"

    @property
    def animals(self) -> list[Track]:
        """The tracks that count."""
        return [track for track in self.tracks if track.verdict != "rejected"]

    def by_frame(self, *, rejected: bool = False) -> dict[int, list[tuple[Track, Box]]]:
        """Return what each kept frame shows, in order of time, empty frames included."""
        frames: dict[int, list[tuple[Track, Box]]] = {frame: [] for frame in self.times}
        for track in self.tracks if rejected else self.animals:
            for box in track.boxes:
                frames[box.frame].append((track, box))
        return frames

    def abundance(self) -> dict[str, Counter[int]]:
        """Return, for each species present, its number in each frame."""
        numbers: dict[str, Counter[int]] = defaultdict(Counter)
        for track in self.animals:
            numbers[track.species].update(box.frame for box in track.boxes)
        return dict(numbers)

    def counts(self, species: Sequence[str]) -> list[Count]:
        """Count `species` and any other present. A file that was not read has no counts."""
        if not self.times:
            return []
        abundance = self.abundance()
        tracks = Counter(track.species for track in self.animals)
        counts = []
        for name in dict.fromkeys([*species, *abundance]):
            numbers = abundance.get(name, Counter())
            maxn = max(numbers.values(), default=0)
            first = min((frame for frame, n in numbers.items() if n == maxn), default=None)
            counts.append(Count(name, maxn, first, tracks[name]))
        return counts

    def evidence(self) -> list[int]:
        """Return the frames that back the counts. A still is its own evidence, also of absence."""
        if not self.is_video:
            return list(self.times)
        return sorted({count.frame for count in self.counts(()) if count.frame is not None})
