import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from PIL import Image, ImageDraw
from reef import ROOT

from mmfs_marine.models.accurate import fuse
from mmfs_marine.models.sam import Outliner


def test_fusion_against_a_calculation_by_hand():
    left, shifted, right = [0, 0, 0.5, 0.5], [0.1, 0, 0.6, 0.5], [0.7, 0.7, 0.9, 0.9]
    first = torch.tensor([left, right]), torch.tensor([[0.8, 0.1], [0.0, 0.6]])
    second = torch.tensor([shifted]), torch.tensor([[0.4, 0.3]])
    boxes, scores = fuse([first, second], [100, 100])
    # The first look's vote is 0.64 and the second's 0.16.
    torch.testing.assert_close(boxes, torch.tensor([[0.02, 0, 0.52, 0.5], right]))
    torch.testing.assert_close(scores, torch.tensor([[0.4, 0.05], [0, 0.18]]).sqrt())


@given(st.lists(st.integers(4, 9000), min_size=1, max_size=4), st.floats(0.01, 1))
def test_looks_that_agree_change_nothing(tokens, side):
    look = torch.tensor([[0, 0, side, side]]), torch.tensor([[0.7, 0.2]])
    torch.testing.assert_close(fuse([look] * len(tokens), tokens), look)


def test_a_small_animal_is_judged_by_the_finer_look():
    box = torch.tensor([[0, 0, 0.05, 0.05]])
    looks = [(box, torch.tensor([[score]])) for score in (0.0, 0.8)]
    assert fuse(looks, [400, 10_000])[1].item() > 0.7


def test_sam_finds_the_extent_of_a_drawn_shape():
    picture, truth = Image.new("RGB", (600, 300), (20, 90, 110)), [330, 80, 510, 200]
    ImageDraw.Draw(picture).ellipse(truth, (240, 130, 20))
    config = Config.fromfile(ROOT / "configs/accurate_finetune.py", import_custom_modules=False)
    size = torch.tensor(picture.size * 2)
    loose = torch.tensor([[315, 70, 530, 215]]) / size
    found = Outliner(**config.model.outliner).extents(np.array(picture), loose) * size
    assert found[0].tolist() == pytest.approx(truth, abs=5)
