"""Score a model on labelled pictures that were not its supports."""

import argparse
import json
from dataclasses import asdict, astuple
from pathlib import Path

_HEADINGS = ("AP", "AP50", "AP75", "precision", "recall", "count error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file made by `fit`")
    add("dataset", type=Path, metavar="DATASET", help="labels with every animal boxed")
    add("--images", type=Path, metavar="DIR", help="the pictures, if they are not by the labels")
    add("--allow-overlap", action="store_true", help="score pictures that are also supports")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.evaluation import evaluate

    result = evaluate(args.model, args.dataset, args.images, allow_overlap=args.allow_overlap)
    if args.json:
        print(json.dumps(asdict(result), indent=2))
        return
    print(*(f"{heading:>11}" for heading in _HEADINGS))
    for name, scores in [*result.species.items(), ("all species", result.overall)]:
        print(*("-".rjust(11) if x is None else f"{x:11.1f}" for x in astuple(scores)), "", name)
    if result.not_scored:
        print("Not in the model, so not scored:", ", ".join(result.not_scored))
