"""Make a model file from a few labelled pictures of each species."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "supports",
        type=Path,
        nargs="+",
        metavar="SUPPORTS",
        help="an annotation file, a dataset folder, a folder for each species, or reviewed results",
    )
    add("--out", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add("--images", type=Path, metavar="DIR", help="the pictures, if they are not by the labels")
    add("--preset", default="fast", metavar="NAME", help="fast (default), accurate or paper")
    add("--steps", type=int, metavar="N", help="of fine-tuning; 0 needs no MMFewShot")
    add("--background", type=Path, metavar="DIR", help="footage that shows none of the species")
    add("--unlabelled", type=Path, metavar="DIR", help="footage of the site, to learn more from")
    add("--seed", type=int, default=0, metavar="N")
    add("--base", type=Path, metavar="FILE.pth", help="a base-trained checkpoint to start from")


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.fitting import fit

    species = fit(**{key: value for key, value in vars(args).items() if key != "run"})
    print(f"Wrote {args.out}, which finds: {', '.join(species)}")
