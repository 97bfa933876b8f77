"""Pictures for people: frames with their boxes, crops, and video."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmfs_marine.io.durable import replacing
from mmfs_marine.io.video import Frame, write_video
from mmfs_marine.survey.records import Box, Record, Track
from mmfs_marine.survey.results import Results, picture_name

# Light enough to carry black text, and to stand out against water.
_COLOURS = (
    *("#ffb000", "#4cc9f0", "#ff7eb6", "#7ae582", "#b79cff", "#ff8552"),
    *("#f4f162", "#2ee6c5", "#e0aaff", "#c9b18c", "#8fb3ff", "#c0e218"),
)
_OTHER_COLOUR = "#d9dee3"


def colour(name: str, species: Sequence[str]) -> str:
    """Return the colour of a species in every picture and page of a run."""
    return _COLOURS[species.index(name) % len(_COLOURS)] if name in species else _OTHER_COLOUR


def jpeg(picture: Image.Image, quality: int = 85) -> bytes:
    """Encode a picture. Pillow writes EXIF only when it is handed some."""
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=quality)
    return data.getvalue()


def save_jpeg(path: Path, picture: Image.Image, quality: int = 85) -> None:
    with replacing(path) as stream:
        stream.write(jpeg(picture, quality))


def annotate(
    results: Results, record: Record, frame: int, shown: Sequence[tuple[Track, Box]], side: int
) -> Image.Image:
    """Draw boxes on a kept frame, shrunk to at most `side` pixels."""
    with Image.open(results.frame_path(record.key, frame)) as kept:
        kept.thumbnail((side, side))
        picture = kept.convert("RGB")
    scale = picture.width / record.width
    for track, box in sorted(shown, key=lambda pair: pair[1].score):
        ink = colour(track.species, results.settings.species)
        mark = f"{box.score:.2f}" if track.verdict == "undecided" else "✓"
        draw_box(picture, [value * scale for value in box.xyxy], f"{track.species} {mark}", ink)
    return picture


def draw_box(picture: Image.Image, xyxy: Sequence[float], label: str, ink: str) -> None:
    """Draw a box with its label above it."""
    pen, font = ImageDraw.Draw(picture), _font(max(10, round(max(picture.size) / 70)))
    pen.rectangle(xyxy, outline=ink, width=max(2, max(picture.size) // 500))
    width, height = font.getlength(label) + 4, font.size + 4
    left, top = max(0, min(xyxy[0], picture.width - width)), max(0, xyxy[1] - height)
    pen.rectangle((left, top, left + width, top + height), fill=ink)
    pen.text((left + 2, top + 1), label, fill="black", font=font)


def crop(results: Results, key: str, box: Box, side: int) -> Image.Image:
    """Return a square around an animal, with a thin outline to say which one is meant."""
    reach = 0.65 * max(box.x2 - box.x1, box.y2 - box.y1, 16)
    left, top = round((box.x1 + box.x2) / 2 - reach), round((box.y1 + box.y2) / 2 - reach)
    span = round(2 * reach)
    with Image.open(results.frame_path(key, box.frame)) as kept:
        square = kept.crop((left, top, left + span, top + span)).resize((side, side))
    outline = (np.array(box.xyxy) - [left, top, left, top]) * side / span
    ImageDraw.Draw(square).rectangle(outline.tolist(), outline="white")
    return square


def write_annotated(results: Results, record: Record) -> None:
    """Write a still, or a video's evidence frames, with boxes under `annotated/`."""
    folder = results.folder / "annotated"
    shown = record.by_frame()
    paths = {folder / picture_name(record, frame): frame for frame in record.evidence()}
    for path, frame in paths.items():
        save_jpeg(path, annotate(results, record, frame, shown[frame], 2048))
    if record.is_video:
        for outdated in set((folder / record.file).glob("[0-9]*.jpg")) - set(paths):
            outdated.unlink(missing_ok=True)


def boxed_video_path(results: Results, record: Record) -> Path:
    return results.folder / "annotated" / record.file / "boxes.mp4"


def write_boxed_video(results: Results, record: Record) -> None:
    """Write a video's kept frames with their boxes, each at its true time."""
    frames = (
        Frame(frame, record.times[frame], np.array(annotate(results, record, frame, shown, 1280)))
        for frame, shown in record.by_frame().items()
    )
    write_video(boxed_video_path(results, record), frames)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans has the accents, Greek and Cyrillic that Pillow's own font lacks."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
