"""Find and count animals in pictures and video. The same command resumes."""

import argparse
import hashlib
import os
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file made by `fit`")
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="a picture, a video or a folder"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="results folder")
    parser.add_argument(
        "--min-score",
        type=float,
        metavar="X",
        help="keep detections from this score (default: the model's threshold for each species)",
    )
    parser.add_argument(
        "--fps", type=float, default=2.0, metavar="N", help="video frames a second (default: 2)"
    )
    parser.add_argument(
        "--boxed-video", action="store_true", help="also write each video with its boxes"
    )


def run(args: argparse.Namespace) -> int:
    from mmfs_marine.detector import load_detector
    from mmfs_marine.structures import InputError
    from mmfs_marine.survey import detect

    is_first_worker = os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0"
    summary = detect(
        load_detector(args.model),
        args.inputs,
        args.out,
        model_id=hashlib.sha256(args.model.read_bytes()).hexdigest(),
        min_score=args.min_score,
        fps=args.fps,
        boxed_video=args.boxed_video,
        progress=is_first_worker,
    )
    if not summary.counts:
        raise InputError(f"No file could be read. {args.out / 'files.csv'} says why.")
    if is_first_worker:
        print("Files:", ", ".join(f"{n} {status}" for status, n in summary.statuses.items()))
        if summary.statuses["unreadable"]:
            print(f"{args.out / 'files.csv'} says what is wrong with the unreadable ones.")
        print(
            "Counts, summed over files:", ", ".join(f"{s} {n}" for s, n in summary.counts.items())
        )
        print(
            f"Annotated pictures are in {args.out / 'annotated'}, counts in "
            f"{args.out / 'counts.csv'}, and both in {args.out / 'report.html'}"
        )
    return 0
