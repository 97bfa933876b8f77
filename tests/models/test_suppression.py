import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.models.suppression import suppress

PENALTIES = {"part": 0.5, "group": 0.5, "twin": 0.8}
RAY, EEL = [0.8, 0.0], [0.0, 0.8]


@pytest.mark.parametrize(
    ("box", "species", "left"),
    [
        ([20, 0, 30, 10], RAY, 1),  # Apart.
        ([0, 0, 3, 3], RAY, 0.5),  # A small part.
        ([0, 0, 10, 4], EEL, 0.5),
        ([0, 0, 10, 4], RAY, 0.5 * 0.2),  # A part and a twin.
        ([0, 0, 40, 10], EEL, 0.75 * (1 - 0.5 / 16)),  # A quarter of it is the first.
    ],
)
def test_what_is_left_of_a_second_box(box, species, left):
    boxes, scores = torch.tensor([[0.0, 0, 10, 10], box]), torch.tensor([[0.9, 0.1], species])
    assert suppress(boxes, scores, **PENALTIES)[1].tolist() == pytest.approx([0.9, 0.8 * left])


@given(st.integers(0, 999))
def test_the_best_box_stays_and_no_score_rises(seed):
    values = torch.rand(30, 7, generator=torch.Generator().manual_seed(seed))
    boxes, scores = torch.cat([values[:, :2], values[:, :2] + values[:, 2:4]], 1), values[:, 4:]
    kept, left, labels = suppress(boxes, scores, **PENALTIES)
    before = scores[torch.cdist(kept, boxes).argmin(1), labels]
    assert left[0] == scores.max() and (left >= 0).all() and (left <= before).all()
