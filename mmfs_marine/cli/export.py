"""Write results, as reviewed, in another tool's format."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the --out folder of `detect`")
    parser.add_argument("--format", required=True, choices=("coco", "viame", "yolo"))
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="PATH",
        help="a new folder; or one .json file for coco, one .csv file for viame",
    )


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.survey import export

    boxes = export(args.results, args.out, format=args.format)
    print(f"Wrote {boxes} boxes to {args.out}")
