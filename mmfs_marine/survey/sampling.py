"""A few frames that stand for a folder of footage, as supports."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from mmfs_marine.io.pictures import read_header
from mmfs_marine.io.video import duration_s, read_frames
from mmfs_marine.structures import LabelledPicture
from mmfs_marine.survey.sources import find_sources

MOST_FRAMES = 60


def sample_frames(folder: Path, scratch: Path) -> Iterator[LabelledPicture]:
    """Yield stills and frames, evenly spread and without boxes. Frames are saved in `scratch`."""
    sources = find_sources([folder])
    sources = sources[:: -(-len(sources) // MOST_FRAMES)]
    each = MOST_FRAMES // len(sources)
    for number, source in enumerate(sources):
        paths = [] if source.is_video else [source.path]
        if source.is_video:
            fps = each / max(duration_s(source.path), each)
            for frame in islice(read_frames(source.path, fps), each):
                scratch.mkdir(exist_ok=True)
                paths.append(scratch / f"{number}_{frame.number}.png")
                Image.fromarray(frame.pixels).save(paths[-1], compress_level=1)
        for path in paths:
            no_boxes = np.zeros((0, 4), np.float32), np.zeros(0, np.int64)
            yield LabelledPicture(path, *read_header(path)[:2], *no_boxes)


def as_empty(frame: LabelledPicture) -> LabelledPicture:
    """Mark the whole frame as none of the species."""
    return replace(frame, rejected_xyxy=np.array([[0, 0, frame.width, frame.height]], np.float32))
