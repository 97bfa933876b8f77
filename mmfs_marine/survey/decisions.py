"""A reviewer's decisions: a journal beside the model's results, which it never changes."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmfs_marine.io.durable import Journal
from mmfs_marine.survey.records import Box, Record, Track
from mmfs_marine.survey.results import FORMAT, check_format

Decision = dict[str, Any]
"""`action`, the `record` key and the `track` id; `species` to rename; also `box` to add."""


class Decisions:
    """The decisions that stand, oldest first. An undo is a line too, so nothing is erased."""

    def __init__(self, folder: Path) -> None:
        self._journal = Journal(folder / "review.jsonl")
        self.standing: list[Decision] = []
        self._by_record: dict[str, list[Decision]] = defaultdict(list)
        for entry in self._journal.entries:
            check_format(entry.get("format"), self._journal.path)
            self._play(entry)

    @property
    def lines(self) -> int:
        return len(self._journal.entries)

    def make(self, decision: Decision) -> None:
        """Store a decision, or `{"action": "undo"}` to take the latest one back."""
        self._journal.append({"format": FORMAT, **decision})
        self._play(decision)

    def ever_touched(self, key: str) -> bool:
        """Tell whether a file has had a decision, even one that was taken back."""
        return key in self._by_record

    def apply(self, record: Record) -> Record:
        """Return a file's results as reviewed."""
        if not self.ever_touched(record.key):
            return record
        found = {track.id: track for track in record.tracks}
        tracks = dict(found)
        for decision in self._by_record[record.key]:
            name, action = decision["track"], decision["action"]
            if action == "add":
                box = Box(decision["frame"], 1.0, *decision["box"])
                tracks[name] = Track(name, len(tracks) + 1, decision["species"], 1, [box], "added")
            elif name in tracks:
                track = replace(tracks[name], species=decision.get("species", tracks[name].species))
                if action == "reject":
                    tracks[name] = replace(track, verdict="rejected")
                elif name not in found:
                    tracks[name] = replace(track, verdict="added")
                else:
                    same = track.species == found[name].species
                    tracks[name] = replace(track, verdict="confirmed" if same else "renamed")
        return replace(record, tracks=list(tracks.values()))

    def _play(self, decision: Decision) -> None:
        if decision["action"] != "undo":
            self.standing.append(decision)
            self._by_record[decision["record"]].append(decision)
        elif self.standing:
            self._by_record[self.standing.pop()["record"]].pop()
