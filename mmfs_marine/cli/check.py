"""List a dataset's species, pictures, boxes and problems."""

from __future__ import annotations

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmfs_marine.checking import Report

_SHOWN_OF_EACH_KIND = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "dataset",
        type=Path,
        metavar="DATASET",
        help="an annotation file, a dataset folder, or a folder with a subfolder for each species",
    )
    add("--images", type=Path, metavar="DIR", help="the pictures, if they are not by the labels")
    add("--test", type=Path, metavar="DATASET", help="a test set to compare the supports with")
    add("--test-images", type=Path, metavar="DIR", help="the test set's pictures")
    add("--sheet", type=Path, metavar="FILE.png", help="draw the supports as a contact sheet")
    add("--thorough", action="store_true", help="decode every picture, however many there are")
    add("--json", action="store_true", help="print JSON, with every problem")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from mmfs_marine.checking import check

    report = check(
        args.dataset,
        args.images,
        test=args.test,
        test_images=args.test_images,
        thorough=args.thorough,
        progress=partial(tqdm, unit="picture", disable=None, leave=False, delay=1),
    )
    print(_as_json(report) if args.json else _as_text(report))
    if args.sheet:
        from mmfs_marine.io.contact_sheet import write_contact_sheet

        write_contact_sheet(report.supports, args.sheet)
    return 0 if report.ok else 1


def _as_json(report: Report) -> str:
    dataset = report.dataset
    content = {
        "format": dataset.format,
        "pictures": dataset.pictures,
        "boxes": dataset.boxes,
        "ignored": {name: count for name, count in dataset.ignored.items() if count},
        "problems": [problem._asdict() for problem in report.problems],
    }
    return json.dumps(content, indent=2)


def _as_text(report: Report) -> str:
    from mmfs_marine.io.labels import summarise

    dataset = report.dataset
    total = sum(dataset.boxes.values())
    lines = [
        f"{dataset.format}: {dataset.pictures:,} pictures, {total:,} boxes, "
        f"{len(dataset.boxes):,} species",
        "",
    ]
    for name, count in dataset.boxes.items():
        ignored = dataset.ignored[name]
        note = f" ({ignored:,} crowd or difficult)" if ignored else ""
        lines.append(f"{count:>9,}  {name}{note}")
    problems = summarise(report.problems, _SHOWN_OF_EACH_KIND)
    lines += ["", *([f"{p.severity}: {p.message}" for p in problems] or ["No problems found."])]
    return "\n".join(lines)
