from pathlib import Path

import numpy as np

from mmfs_marine.models.calibration import Trial, incompleteness, thresholds
from mmfs_marine.structures import Detections, LabelledPicture


def trial(boxed_scores, other_scores):
    """Boxes in a row: first the labelled animals, then detections that have no label."""
    scores = np.array([*boxed_scores, *other_scores], np.float32)
    boxes = np.array([[20 * i, 0, 20 * i + 10, 10] for i in range(len(scores))], np.float32)
    labels, count = np.zeros(len(scores), np.int64), len(boxed_scores)
    picture = LabelledPicture(Path("a.jpg"), 2000, 10, boxes[:count], labels[:count])
    return Trial.compare(picture, Detections(boxes, scores, labels))


def test_the_threshold_parts_animals_from_background():
    for animals, background in ((0.7, 0.45), (0.35, 0.1)):
        found = thresholds([trial([animals] * 30, [background] * 30)], 1, incomplete=False)
        assert background < found[0] < animals


def test_animals_without_boxes_are_noticed_and_do_not_raise_the_threshold():
    partial, whole = trial([0.6] * 5, [0.6] * 40), trial([0.6] * 40, [0.6] * 5)
    assert (incompleteness([partial]), incompleteness([whole])) == (1, 0)
    assert 0.2 < thresholds([partial], 1, incomplete=True)[0] < 0.6
