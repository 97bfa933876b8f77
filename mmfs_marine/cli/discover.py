"""Find the objects in pictures, without labels or a model file."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="a picture or a folder")
    add("--out", type=Path, required=True, metavar="DIR", help="results folder")
    add("--max-objects", type=int, default=3, metavar="N", help="in a picture (default: 3)")
    add("--masks", action="store_true", help="also write a mask for each picture")
    add("--method", default="saliency", metavar="NAME", help="saliency (the default) or tokencut")
    add("--species", type=Path, metavar="DIR", help="a folder for each species, to name objects by")


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.discovery.run import discover
    from mmfs_marine.structures import InputError

    statuses = discover(**{key: value for key, value in vars(args).items() if key != "run"})
    if set(statuses) == {"unreadable"}:
        raise InputError(f"No file could be read. {args.out / 'files.csv'} says why.")
    print("Files:", ", ".join(f"{n} {status}" for status, n in statuses.items()))
    print(f"Boxes are in {args.out / 'detections.csv'}, and drawn in {args.out / 'annotated'}")
