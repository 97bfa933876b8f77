"""Discover objects in files, and write them out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmfs_marine.discovery.objects import FoundObject, ObjectFinder
from mmfs_marine.discovery.weak import SpeciesNamer
from mmfs_marine.io.durable import replacing, write_text
from mmfs_marine.io.exports import ExportedBox, ExportedPicture, csv_text, write_coco
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import InputError, Pixels
from mmfs_marine.survey.drawing import colour, draw_box, save_jpeg
from mmfs_marine.survey.sources import find_sources
from mmfs_marine.survey.tables import COLUMNS

COCO_FILE = "discovered.json"
MODEL_LABELLED = "Model-labelled: mmfs-marine found these boxes without labels."


def discover(
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    max_objects: int = 3,
    masks: bool = False,
    method: str = "saliency",
    species: Path | str | None = None,
) -> Counter[str]:
    """Write each picture's objects under `out`, and return how many files have each status.

    Args:
        species: Picture-level labels, such as a folder for each species, to name the objects by.
    """
    out, finder = Path(out), ObjectFinder(method)
    if not 1 <= max_objects <= 255:
        raise InputError("--max-objects must be from 1 to 255.")
    if out.exists() and any(out.iterdir()) and not (out / COCO_FILE).exists():
        raise InputError(f"{out} holds other files. Choose a new or empty folder.")
    written = [(out / name).resolve() for name in ("annotated", "masks")]
    sources = [
        source
        for source in find_sources([Path(given) for given in inputs])
        if not source.is_video and not any(map(source.path.resolve().is_relative_to, written))
    ]
    if not sources:
        raise InputError("There are no pictures in the input. `discover` does not read video.")
    namer = SpeciesNamer(read_labels(Path(species), role="supports"), finder) if species else None
    names = namer.species if namer else ("object",)
    if not (out / COCO_FILE).exists():  # Marks the folder as ours, should the run be cut short.
        write_coco(out / COCO_FILE, names, [], MODEL_LABELLED)

    pictures, files = [], []
    progress = tqdm(sources, "Discovering", unit="picture", disable=None, leave=False)
    for source, stem in zip(progress, _stems([s.name for s in sources]), strict=True):
        try:
            pixels = read_picture(source.path)
        except InputError as error:
            problem = str(error).replace(str(source.path), source.name)
            files.append((source.name, "unreadable", problem))
            continue
        found = finder(pixels, max_objects)
        boxes = [exported(namer(o) if namer else names[0], o.box_xyxy, o.score) for o in found]
        pictures.append(ExportedPicture(source.name, pixels.shape[1], pixels.shape[0], boxes))
        files.append((source.name, "ok" if found else "empty", ""))
        save_jpeg(out / "annotated" / f"{stem}.jpg", _annotate(pixels, boxes, names))
        if masks:
            with replacing(out / "masks" / f"{stem}.png") as stream:
                _object_map(found, pixels).save(stream, "PNG")
    rows = [(p.name, "", "", "", b.species, b.score, *b.xyxy) for p in pictures for b in p.boxes]
    write_text(out / "detections.csv", csv_text([COLUMNS["detections.csv"], *rows]))
    write_text(out / "files.csv", csv_text([COLUMNS["files.csv"], *files]))
    write_coco(out / COCO_FILE, names, pictures, MODEL_LABELLED)
    return Counter(status for _, status, _ in files)


def exported(species: str, box_xyxy: np.ndarray, score: float) -> ExportedBox:
    """A box that belongs to no track, rounded for a file."""
    x1, y1, x2, y2 = (round(value, 1) for value in box_xyxy.tolist())
    return ExportedBox(species, round(score, 3), (x1, y1, x2, y2), None)


def _stems(names: Sequence[str]) -> list[str]:
    """Names without their endings, except where a.jpg lies beside a.png."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in names]
    taken = Counter(text.casefold() for text in (*stems, *names))
    return [s if taken[s.casefold()] == 1 else n for s, n in zip(stems, names, strict=True)]


def _annotate(pixels: Pixels, boxes: Sequence[ExportedBox], names: Sequence[str]) -> Image.Image:
    picture = Image.fromarray(pixels)
    picture.thumbnail((2048, 2048))
    for box in reversed(boxes):
        corners = [value * picture.width / pixels.shape[1] for value in box.xyxy]
        draw_box(picture, corners, f"{box.species} {box.score:.2f}", colour(box.species, names))
    return picture


def _object_map(found: Sequence[FoundObject], pixels: Pixels) -> Image.Image:
    """0 for background, 1 for the best object, and so on."""
    numbers = Image.new("L", pixels.shape[1::-1])
    for number, one in reversed(list(enumerate(found, 1))):
        mask = (
            Image.fromarray(one.mask).convert("L").resize(numbers.size, Image.Resampling.BILINEAR)
        )
        numbers.paste(number, mask=mask.convert("1", dither=Image.Dither.NONE))
    return numbers
