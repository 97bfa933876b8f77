"""A review in progress: the cards, the decisions on them, and counts that follow at once."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmfs_marine.io.durable import write_text
from mmfs_marine.io.exports import csv_text
from mmfs_marine.structures import InputError
from mmfs_marine.survey.decisions import Decision, Decisions
from mmfs_marine.survey.records import Box, Record, Verdict
from mmfs_marine.survey.results import Results, lock
from mmfs_marine.survey.tables import COLUMNS, count_rows, published_state

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Card:
    """A track, or a sighting in a still, by its best box."""

    record: str
    track: str
    species: str
    verdict: Verdict
    certainty: float
    box: Box
    frames: int


@dataclass(frozen=True)
class _File:
    """What a review keeps in memory of each file."""

    name: str
    cards: dict[str, Card]
    maxn: dict[str, int]
    counts_csv: str


class Review:
    """Decide on the files of a run that are finished. For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._decisions = Decisions(folder)
        self._load(folder)

    def cards(self) -> list[Card]:
        """Return every card, least certain first."""
        cards = (card for file in self.files.values() for card in file.cards.values())
        return sorted(cards, key=lambda card: card.certainty)

    def card(self, key: str, track: str) -> Card | None:
        return self.files[key].cards.get(track) if key in self.files else None

    def record(self, key: str) -> Record:
        """Return a file's results as reviewed."""
        found = self._found(self.files[key].name) if key in self.files else None
        if found is None:
            raise InputError("That file is not in these results. Reload the page.")
        return self._decisions.apply(found)

    def confirm(self, key: str, track: str) -> Decision:
        return self._judge(key, track, action="confirm")

    def reject(self, key: str, track: str) -> Decision:
        return self._judge(key, track, action="reject")

    def rename(self, key: str, track: str, species: str) -> Decision:
        """Confirm an animal under another name, which the model need not know."""
        return self._judge(key, track, action="rename", species=self._species(species))

    def add(self, key: str, frame: int, box_xyxy: list[float], species: str) -> Decision:
        """Box an animal that the model missed. It counts in that one frame."""
        record = self.record(key)
        if frame not in record.times:
            raise InputError(f"Frame {frame} of {record.file} is not kept. Choose one that is.")
        if len(box_xyxy) != 4 or not all(map(math.isfinite, box_xyxy)):
            raise InputError("A box is four numbers: x1, y1, x2, y2.")
        limits = (record.width, record.height) * 2
        box = [
            round(float(min(max(v, 0), top)), 1) for v, top in zip(box_xyxy, limits, strict=True)
        ]
        if box[0] >= box[2] or box[1] >= box[3]:
            raise InputError("The box has no area inside the picture. Draw it again.")
        return self._store(
            key,
            action="add",
            track=f"added-{self._decisions.lines}",
            species=self._species(species),
            frame=frame,
            box=box,
        )

    def undo(self) -> Decision:
        """Take back the latest decision, also one from an earlier sitting, and return it."""
        if not self._decisions.standing:
            raise InputError("There is nothing to undo.")
        latest = self._decisions.standing[-1]
        self._decisions.make({"action": "undo"})
        if latest["record"] in self.files:
            self._recount(latest["record"])
        return latest

    def _judge(self, key: str, track: str, **details: str) -> Decision:
        if self.card(key, track) is None:
            raise InputError("That card is not in these results. Reload the page.")
        return self._store(key, track=track, **details)

    def _species(self, typed: str) -> str:
        """Return a name, in its known spelling if it differs only in case or spacing."""
        name = " ".join(typed.split())
        if not name or len(name) > _LONGEST_NAME or not name.isprintable():
            raise InputError(f"Give the species a name of 1 to {_LONGEST_NAME} characters.")
        if typed in self.totals:
            return typed
        return next((known for known in self.totals if known.casefold() == name.casefold()), name)

    def _store(self, key: str, **details: Any) -> Decision:
        decision = {"record": key, "file": self.files[key].name, **details}
        self._decisions.make(decision)
        self._recount(key)
        return decision

    def _load(self, folder: Path) -> None:
        self._published = published_state(folder)
        self.results = Results(folder)
        self._found = lru_cache(4)(self.results.record)
        self.files: dict[str, _File] = {}
        self.totals: Counter[str] = Counter(dict.fromkeys(self.results.settings.species, 0))
        for record in self.results.records():
            if record.times:
                self._take_in(self._decisions.apply(record))

    def _recount(self, key: str) -> None:
        folder = self.results.folder
        with lock(folder, "tables"):
            if published_state(folder) != self._published:  # A run may have added files.
                self._load(folder)
            self._take_in(self.record(key))
            rows = "".join(file.counts_csv for file in self.files.values())
            write_text(folder / "counts.csv", csv_text([COLUMNS["counts.csv"]]) + rows)

    def _take_in(self, record: Record) -> None:
        if record.key in self.files:
            self.totals.subtract(self.files[record.key].maxn)
        cards = {
            t.id: Card(record.key, t.id, t.species, t.verdict, t.certainty, t.best, len(t.boxes))
            for t in record.tracks
        }
        maxn = {count.species: count.maxn for count in record.counts(())}
        counts_csv = csv_text(count_rows(record, self.results.settings.species))
        self.files[record.key] = _File(record.file, cards, maxn, counts_csv)
        self.totals.update(maxn)
