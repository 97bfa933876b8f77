"""`report.html`: one file that opens offline."""

import base64
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import jinja2
from PIL import Image

from mmfs_marine.survey.drawing import annotate, colour, crop, jpeg
from mmfs_marine.survey.records import Record
from mmfs_marine.survey.results import Results

# Limits that keep the file near 20 MB on a large survey. The page says when one is reached.
MAX_PICTURES = 200
MAX_CROPS = 2000
MAX_ROWS = 2000

_TIMELINE_BINS = 240


def clock(time_s: float) -> str:
    """Return a time as a player shows it, such as 1:02:03.5 or 2:03.5."""
    minutes, tenths = divmod(round(time_s * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


@dataclass
class _Species:
    files: int = 0
    highest: int = 0
    total: int = 0


@dataclass
class _File:
    name: str
    problem: str
    duration_s: float
    maxn: dict[str, int]
    pictures: list[dict[str, object]] = field(default_factory=list)
    timelines: list[dict[str, object]] = field(default_factory=list)
    crops: list[dict[str, object]] = field(default_factory=list)


class Report:
    """Takes the files of a run one at a time, and keeps only what the page shows."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._species = defaultdict(_Species, {n: _Species() for n in results.settings.species})
        self._files: list[_File] = []
        self._problems: list[tuple[str, str]] = []
        self._totals: Counter[str] = Counter()

    def add(self, record: Record) -> None:
        self._totals["finished"] += 1
        if record.problem:
            self._totals["problems"] += 1
            if len(self._problems) < MAX_ROWS:
                self._problems.append((record.file, record.problem))
        if not record.times:
            return
        self._totals["videos" if record.is_video else "stills"] += 1
        self._totals["tracks"] += len(record.tracks)
        self._totals["decided"] += sum(track.verdict != "undecided" for track in record.tracks)
        maxn = {count.species: count.maxn for count in record.counts(())}
        for name, number in maxn.items():
            species = self._species[name]
            species.files += 1
            species.total += number
            species.highest = max(species.highest, number)
        if len(self._files) < MAX_ROWS:
            entry = _File(record.file, record.problem, record.duration_s, maxn)
            self._files.append(entry)
            if maxn:
                entry.pictures = self._pictures(record)
            if record.is_video:
                entry.timelines, entry.crops = self._timelines(record), self._crops(record)

    def html(self) -> str:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("mmfs_marine.survey", "pages"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        settings = self._results.settings
        pages.filters.update(clock=clock, colour=lambda name: colour(name, settings.species))
        return pages.get_template("report.html").render(
            settings=settings,
            species=self._species,
            files=self._files,
            problems=self._problems,
            totals=self._totals,
            waiting=len(self._results.fingerprints) - self._totals["finished"],
            shortened=self._totals["pictures"] > MAX_PICTURES
            or self._totals["crops"] > MAX_CROPS
            or self._totals["finished"] > MAX_ROWS,
        )

    def _within(self, kind: str, wanted: int, limit: int) -> int:
        """Return how many of `wanted` still fit in the page."""
        room = max(limit - self._totals[kind], 0)
        self._totals[kind] += wanted
        return min(wanted, room)

    def _pictures(self, record: Record) -> list[dict[str, object]]:
        frames, shown, counts = record.evidence(), record.by_frame(), record.counts(())
        return [
            {
                "source": _embedded(annotate(self._results, record, frame, shown[frame], 800)),
                "frame": frame,
                "time_s": record.times[frame],
                "counts": [count for count in counts if count.frame == frame],
            }
            for frame in frames[: self._within("pictures", len(frames), MAX_PICTURES)]
        ]

    def _crops(self, record: Record) -> list[dict[str, object]]:
        tracks = record.animals
        return [
            {
                "source": _embedded(crop(self._results, record.key, track.best, 112)),
                "track": track,
                "time_s": record.times[track.best.frame],
            }
            for track in tracks[: self._within("crops", len(tracks), MAX_CROPS)]
        ]

    def _timelines(self, record: Record) -> list[dict[str, object]]:
        """Return bars of each species' highest number, in equal spans of time."""
        bins = min(max(round(record.duration_s * self._results.settings.fps), 1), _TIMELINE_BINS)
        timelines: list[dict[str, object]] = []
        for name, numbers in sorted(record.abundance().items()):
            bars: Counter[int] = Counter()
            for frame, number in numbers.items():
                place = min(round(record.times[frame] / record.duration_s * bins), bins - 1)
                bars[place] = max(bars[place], number)
            path = "".join(f"M{place} 0h1v-{number}h-1z" for place, number in bars.items())
            timelines.append({"species": name, "bins": bins, "path": path})
        return timelines


def _embedded(picture: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture, 78)).decode()
