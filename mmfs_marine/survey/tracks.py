"""Link detections through a video, and let each track vote on its species."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmfs_marine.survey.records import Box, Track

HIDDEN_S = 2.0
"""How long an animal may go unseen and keep its track."""

_SWITCH_COST = 1.5
"""A track is cut where its species changes for more than this many detections' worth."""


class Sample(NamedTuple):
    """What the model saw in one frame: rows of label, score, x1, y1, x2, y2."""

    frame: int
    time_s: float
    rows: Sequence[Sequence[float]]


class _Sighting(NamedTuple):
    box: Box
    row: int
    label: int


def make_tracks(samples: Sequence[Sample], species: Sequence[str], fps: float) -> list[Track]:
    """Put every detection in exactly one track. Tracks are numbered from 1 as they appear."""
    frames = [
        [
            _Sighting(Box(sample.frame, *values), row, int(label))
            for row, (label, *values) in enumerate(sample.rows)
        ]
        for sample in samples
    ]
    if len(frames) > 1:
        chains = _link(frames, [sample.time_s for sample in samples], fps)
    else:
        chains = [[sighting] for frame in frames for sighting in frame]
    parts = [part for chain in chains for part in _cut_at_lasting_changes(chain)]
    parts.sort(key=lambda part: (part[0].box.frame, part[0].row))
    return [_vote(part, number, species) for number, part in enumerate(parts, 1)]


def _link(frames: list[list[_Sighting]], times: list[float], fps: float) -> list[list[_Sighting]]:
    """Link by buffered IoU, as an animal may move its own length between samples."""
    # These take a second to import, which a run on stills need not pay.
    import supervision
    from trackers import BIoU, ByteTrackTracker

    tracker = ByteTrackTracker(
        frame_rate=fps,
        lost_track_buffer=round(30 * max(HIDDEN_S, 1.5 / fps)),  # Counted at 30 frames a second.
        minimum_consecutive_frames=1,
        minimum_iou_threshold=0.1,
        iou=BIoU(buffer_ratio=0.5),
    )
    chains: dict[object, list[_Sighting]] = {}
    for sightings, time_s in zip(frames, times, strict=True):
        boxes_xyxy = np.array([sighting.box.xyxy for sighting in sightings]).reshape(-1, 4)
        # Without scores the tracker takes every box, as it should: they passed their thresholds.
        found = supervision.Detections(boxes_xyxy, class_id=np.arange(len(sightings)))
        linked = tracker.update(found, timestamp=time_s)
        # A track gets its number at its second box, so first boxes are matched up by their order.
        numbered = {track.tracker_id: track for track in tracker.tracks}
        new = iter([track for track in tracker.tracks if track not in chains])
        for row, number in zip(
            np.asarray(linked.class_id), np.asarray(linked.tracker_id), strict=True
        ):
            track = numbered[number] if number >= 0 else next(new)
            chains.setdefault(track, []).append(sightings[row])
    return list(chains.values())


def _cut_at_lasting_changes(chain: list[_Sighting]) -> list[list[_Sighting]]:
    """Cut a chain that jumped to another species, so that its vote cannot rename an animal.

    This is Viterbi's algorithm: a detection that disagrees with its part costs 1.
    """
    best: dict[int, tuple[float, tuple[int, ...]]] = {s.label: (0.0, ()) for s in chain}
    for index, sighting in enumerate(chain):
        cheapest, its_cuts = min(best.values())
        for label, staying in best.items():
            cost, cuts = min(staying, (cheapest + _SWITCH_COST, (*its_cuts, index)))
            best[label] = (cost + (label != sighting.label), cuts)
    edges = [0, *min(best.values())[1], len(chain)]
    return [chain[start:end] for start, end in pairwise(edges)]


def _vote(chain: list[_Sighting], number: int, species: Sequence[str]) -> Track:
    votes: dict[int, float] = defaultdict(float)
    for sighting in chain:
        votes[sighting.label] += max(sighting.box.score, 1e-6)
    winner = max(votes, key=votes.__getitem__)
    return Track(
        id=f"{chain[0].box.frame}.{chain[0].row}",
        number=number,
        species=species[winner],
        agreement=round(votes[winner] / sum(votes.values()), 4),
        boxes=[sighting.box for sighting in chain],
    )
