"""The benchmarks' synthetic video and played reviewer, with the blob detector."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image
from survey.blobs import BLUE, GREEN, RED, BlobDetector, detect, maxn, save_picture

from mmfs_marine.structures import LabelledPicture, LabelledSet


def benchmark(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / f"{name}.py"))


def test_maxn_of_animals_that_cross_hide_and_return(tmp_path):
    colours = {"red": (240, 20, 20), "green": (20, 240, 20), "blue": (20, 20, 240)}
    animals = {name: [Image.new("RGBA", (28, 20), colour)] for name, colour in colours.items()}
    measure = benchmark("survey_maxn")["measure"]
    pairs = measure(BlobDetector(), animals, tmp_path, cell=36, videos=20, seconds=10, seed=0)
    assert len(pairs) == 60
    assert np.mean([true == counted for *_, true, counted in pairs]) >= 0.9


def test_a_review_played_from_true_labels_gives_the_true_counts(tmp_path):
    blobs = (RED, 10, 10), (GREEN, 50, 10), (BLUE, 90, 10)
    path = save_picture(tmp_path / "a.png", *blobs)
    boxes_xyxy = np.array([[10, 10, 26, 22], [50, 10, 66, 22], [10, 60, 30, 80]], np.float32)
    picture = LabelledPicture(path, 160, 96, boxes_xyxy, np.array([RED, RED, GREEN]))
    detect(path, tmp_path / "out")
    truth = LabelledSet(("red", "green", "blue"), (picture,))
    verdicts = benchmark("survey_review_round")["play"](tmp_path / "out", truth, 10)
    assert verdicts == {"confirmed": 1, "renamed": 1, "rejected": 1, "added": 1}
    assert list(maxn(tmp_path / "out").values()) == [2, 1, 0]
