"""Time the label readers against pycocotools, and see how they scale.

    python benchmarks/readers.py [--boxes N] [--per-picture N] [--repeats N] [--exif]

Times are CPU seconds, the best of the repeats, without imports. Memory is the rise in the peak
resident size of a fresh process. Runs on Linux.
"""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import random
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import ExifTags, Image
from pycocotools.coco import COCO

from mmfs_marine.checking import check
from mmfs_marine.io.labels.discover import read_draft

SIZE = WIDTH, HEIGHT = 640, 480
SPECIES = ["cod", "haddock", "ling", "saithe", "skate", "tusk", "wolffish"]
TASKS: dict[str, Callable[[Path], object]] = {
    "pycocotools": lambda path: COCO(str(path)),
    "labels alone": read_draft,
    "whole check": check,
}


def write_dataset(folder: Path, boxes: int, per_picture: int, exif: bool) -> Path:
    """Write a COCO file of seeded boxes. Its pictures are hard links to a few JPEG files."""
    rng = random.Random(0)
    folder.mkdir()
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 1
    names = [f"{index:07}.jpg" for index in range(boxes // per_picture)]
    for index, name in enumerate(names):
        if index % 1000:
            os.link(folder / names[index - index % 1000], folder / name)
        else:
            Image.new("RGB", SIZE, "teal").save(folder / name, exif=tags if exif else b"")
    annotations = [
        {
            "id": index,
            "image_id": index // per_picture,
            "category_id": rng.randrange(len(SPECIES)),
            "bbox": [round(rng.uniform(5, HEIGHT / 2), 2) for _ in range(4)],
            "area": 100.0,
            "segmentation": [],
            "iscrowd": 0,
        }
        for index in range(len(names) * per_picture)
    ]
    content = {
        "images": [
            {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for index, name in enumerate(names)
        ],
        "categories": [{"id": index, "name": name} for index, name in enumerate(SPECIES)],
        "annotations": annotations,
    }
    path = folder / "annotations.json"
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def measure(task: str, path: Path) -> tuple[float, float]:
    """Return the CPU seconds and the MiB that one task takes."""
    peak, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        result = TASKS[task](path)
    seconds = time.process_time() - start
    assert getattr(result, "ok", True)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boxes", type=int, default=100_000)
    parser.add_argument("--per-picture", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--exif", action="store_true", help="give the pictures EXIF")
    args = parser.parse_args()
    forking = multiprocessing.get_context("fork")
    print(f"{'boxes':>9}  {'task':<12} {'seconds':>8} {'MiB':>7}")
    with tempfile.TemporaryDirectory() as scratch, forking.Pool(1, maxtasksperchild=1) as pool:
        for boxes in (args.boxes * scale for scale in args.scales):
            folder = Path(scratch, str(boxes))
            path = pool.apply(write_dataset, (folder, boxes, args.per_picture, args.exif))
            for task in TASKS:
                runs = [pool.apply(measure, (task, path)) for _ in range(args.repeats)]
                seconds, memory = map(min, zip(*runs, strict=True))
                print(f"{boxes:>9,}  {task:<12} {seconds:>8.3f} {memory:>7.1f}", flush=True)


if __name__ == "__main__":
    main()
