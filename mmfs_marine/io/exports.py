"""Writers for spreadsheets, COCO JSON, VIAME CSV and YOLO."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from mmfs_marine.io.durable import write_text

_VIAME_HEADER = (
    "# 1: Detection or Track-id,2: Video or Image Identifier,3: Unique Frame Identifier,"
    "4-7: Img-bbox(TL_x,TL_y,BR_x,BR_y),8: Confidence,9: Length (-1 if unknown),"
    "10-11+: Species and Confidence Pairs\r\n"
)


@dataclass(frozen=True)
class ExportedBox:
    """One animal in one picture. Boxes that share a `track` show the same animal."""

    species: str
    score: float
    xyxy: tuple[float, float, float, float]
    track: int | None


@dataclass(frozen=True)
class ExportedPicture:
    """A still or a frame. `name` is a relative path; `frame` counts from 0, as in VIAME."""

    name: str
    width: int
    height: int
    boxes: Sequence[ExportedBox]
    frame: int = 0


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return CSV in which text that a spreadsheet would run as a formula starts with `'`."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
            else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()


def write_coco(
    path: Path, species: Sequence[str], pictures: Iterable[ExportedPicture], description: str
) -> None:
    """Write a COCO annotation file. Ids count from 1, because CVAT refuses 0."""
    category = {name: number for number, name in enumerate(species, 1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, picture in enumerate(pictures, 1):
        size = {"width": picture.width, "height": picture.height}
        images.append({"id": image_id, "file_name": picture.name, **size})
        for box in picture.boxes:
            x1, y1, x2, y2 = box.xyxy
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category[box.species],
                    "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": 0,
                    "score": box.score,
                }
                | ({} if box.track is None else {"track_id": box.track})
            )
    categories = [{"id": number, "name": name} for name, number in category.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    write_text(path, json.dumps({"info": {"description": description}, "licenses": [], **content}))


def write_viame(path: Path, pictures: Iterable[ExportedPicture], fps: float | None = None) -> None:
    """Write a VIAME CSV file. For video, `fps` is the rate at which the frames are numbered."""
    metadata = "" if fps is None else f"# metadata,fps: {fps:g}\r\n"
    rows = (
        [box.track, picture.name, picture.frame, *box.xyxy, box.score, -1, box.species, box.score]
        for picture in pictures
        for box in picture.boxes
    )
    write_text(path, _VIAME_HEADER + metadata + csv_text(rows))


def write_yolo(folder: Path, species: Sequence[str], pictures: Iterable[ExportedPicture]) -> None:
    """Write `data.yaml` and `labels/`, for pictures that lie under `folder/images`."""
    for picture in pictures:
        lines = []
        for box in picture.boxes:
            x1, y1, x2, y2 = box.xyxy
            x, width = (x1 + x2) / 2 / picture.width, (x2 - x1) / picture.width
            y, height = (y1 + y2) / 2 / picture.height, (y2 - y1) / picture.height
            lines.append(f"{species.index(box.species)} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n")
        labels = folder / "labels" / PurePosixPath(picture.name).with_suffix(".txt")
        write_text(labels, "".join(lines))
    description = {"train": "images", "val": "images", "names": dict(enumerate(species))}
    write_text(folder / "data.yaml", yaml.safe_dump(description, allow_unicode=True))
