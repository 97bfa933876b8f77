"""COCO AP of the presets on UODD and Aquarium, by shots and seed.

    python benchmarks/accuracy.py DATA --out DIR [--rows fast ...] [--shots 10] [--seeds 0] [--dev]

DATA holds uodd/ and aquarium/, each with its shots/. Finished runs and the backbone's features are
kept in DIR, so the same command resumes; use a new DIR after changing the code. `--dev` scores 72
training pictures that are in no support set: choose settings on those.
"""

import argparse
import json
import os
import random
from collections import Counter
from itertools import product
from pathlib import Path

import errors
import numpy as np

from mmfs_marine.detector import load_detector
from mmfs_marine.evaluation import score
from mmfs_marine.fitting import fit
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.structures import Detections, LabelledSet
from mmfs_marine.subsets import with_species

TEST_FOLDERS = {"uodd": "val", "aquarium": "valid"}
IN_BASE_DATA = ("fish", "shark")
# The ablations change fine-tuning and detection; all start from the same base-trained heads.
ROWS = {
    "fast --steps 0": {"steps": 0},
    "fast": {},
    "accurate": {"preset": "accurate"},
    "no attention in the RPN": {"options": {"model.rpn_head.attention": False}},
    **{
        f"no {name} relation": {"options": {f"model.roi_head.{name}_relation": False}}
        for name in ("global", "local", "patch")
    },
    "ratio 1:2:1": {"options": {"model.train_cfg.ratio": (1, 2, 1)}},
    "ratio 1:1:0:0": {"options": {"model.train_cfg.ratio": (1, 1, 0, 0)}},
}


def test_set(folder: Path, dev: bool) -> LabelledSet:
    if not dev:
        return read_labels(folder / TEST_FOLDERS[folder.name])
    draws = [read_labels(path, folder / "train") for path in folder.glob("shots/*.json")]
    taken = {picture.path for draw in draws for picture in draw.pictures}
    train = read_labels(folder / "train")
    free = [picture for picture in train.pictures if picture.path not in taken]
    random.Random(0).shuffle(free)
    return LabelledSet(train.species, tuple(free[:72]))


def f1(truth: LabelledSet, found: list[Detections], thresholds: np.ndarray) -> float:
    kept = [boxes[boxes.scores >= thresholds[boxes.labels]] for boxes in found]
    result = score(truth, kept, thresholds).overall
    return 2 / (1 / result.precision + 1 / result.recall) if result.recall else 0.0


def measure(model: Path, test: LabelledSet) -> dict:
    detector = load_detector(model)
    truth = with_species(test, detector.species)
    found = [detector(read_picture(picture.path)) for picture in truth.pictures]
    result, ones = score(truth, found, detector.thresholds), np.ones(len(truth.species))
    unseen = [s.ap for name, s in result.species.items() if name not in IN_BASE_DATA]
    return {
        "AP": result.overall.ap,
        "AP50": result.overall.ap50,
        "AP without fish and shark": np.mean([ap for ap in unseen if ap is not None]),
        "F1": f1(truth, found, detector.thresholds),
        "best F1": max(f1(truth, found, level * ones) for level in np.arange(0.1, 0.75, 0.05)),
        "errors": errors.break_down(truth, found, detector.thresholds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS)[:3])
    parser.add_argument("--sets", nargs="+", choices=TEST_FOLDERS, default=list(TEST_FOLDERS))
    parser.add_argument("--shots", nargs="+", type=int, default=[1, 5, 10])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--dev", action="store_true")
    args = parser.parse_args()
    os.environ.setdefault("MMFS_MARINE_CACHE", str(args.out / "features"))
    for name, row in product(args.sets, args.rows):
        folder = args.data / name
        test = test_set(folder, args.dev)
        for shots in args.shots:
            runs = []
            for seed in args.seeds:
                model = args.out / f"{name}_{shots}_{seed}_{row.replace(':', '-')}.safetensors"
                figures = model.with_suffix(".dev.json" if args.dev else ".json")
                if not model.exists():
                    supports = folder / f"shots/{shots}shot_seed{seed}.json"
                    fit(supports, model, images=folder / "train", **ROWS[row])
                if not figures.exists():
                    figures.write_text(json.dumps(measure(model, test)))
                runs.append(json.loads(figures.read_text()))
            mistakes = sum((Counter(run.pop("errors")) for run in runs), Counter())
            columns = {key: [run[key] for run in runs] for key in runs[0]}
            cells = (f"{key} {np.mean(v):.1f} ± {np.std(v):.1f}" for key, v in columns.items())
            print(f"{name}, {row}, {shots} shots:", ", ".join(cells), flush=True)
        print(errors.as_table(mistakes), end="\n\n")


if __name__ == "__main__":
    main()
