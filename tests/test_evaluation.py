from pathlib import Path

import numpy as np
import pytest

from mmfs_marine.evaluation import require_common_species, score
from mmfs_marine.structures import Detections, InputError, LabelledPicture, LabelledSet


def test_figures_of_a_case_worked_out_on_paper():
    """Of two rays, one is found first and one last, with a false box between."""
    truth = np.array([[0, 0, 10, 10], [20, 0, 30, 10]], np.float32)
    picture = LabelledPicture(Path("a.jpg"), 99, 99, truth, np.zeros(2, np.int64))
    boxes = np.array([truth[0], [50, 50, 60, 60], truth[1]], np.float32)
    found = Detections(boxes, np.array([0.9, 0.8, 0.2], np.float32), np.zeros(3, np.int64))
    result = score(LabelledSet(("ray", "eel"), (picture,)), [found], np.array([0.5, 0.5]))
    assert result.overall.ap == pytest.approx(100 * (51 + 50 * 2 / 3) / 101)
    assert (result.overall.precision, result.overall.recall) == (50, 50)
    assert (result.species["ray"].count_error, result.species["eel"].ap) == (0, None)


def test_pictures_without_boxes_judge_the_best_detections_name():
    whole, small = np.float32([[0, 0, 99, 99]]), np.float32([[5, 5, 9, 9], [50, 50, 60, 60]])
    ray = LabelledPicture(Path("a.jpg"), 99, 99, whole, np.zeros(1, np.int64), unboxed=True)
    right, wrong = (
        Detections(small, np.float32(scores), np.arange(2)) for scores in ([0.9, 0.8], [0.8, 0.9])
    )
    truth = LabelledSet(("ray", "eel"), (ray,) * 3)
    overall = score(truth, [right, wrong, right[:0]], np.zeros(2)).overall
    assert (overall.precision, overall.recall) == (50, pytest.approx(100 / 3))


@pytest.mark.parametrize("labelled", [["cod"], ["Ray", "eel"]])
def test_names_must_agree_with_the_models(labelled):
    with pytest.raises(InputError, match="Spell the names the same way"):
        require_common_species(labelled, ["ray", "eel"], "test.json")
