"""The losses of the `fast` heads against plain calculations."""

from math import exp, log
from types import SimpleNamespace

import pytest
import torch

from mmfs_marine.models.similarity_relation import Regions
from mmfs_marine.models.similarity_rpn import DenseBoxes
from mmfs_marine.models.view import View
from mmfs_marine.plugin.fast import MarineSimilarityRelationHead, MarineSimilarityRPNHead, Targets

VIEW = View(torch.zeros(1, 4, 8, 2), torch.zeros(56, 112, 3))


def bce(logit, target):
    chance = 1 / (1 + exp(-logit))
    return -target * log(chance) - (1 - target) * log(1 - chance)


def test_rpn_losses():
    """One token lies at the animal's centre, and its box covers half of the animal."""
    boxes = torch.tensor([[1.0, 1, 2, 1.5]]).repeat(32, 1)
    trust = torch.ones(32)
    trust[-5:] = 0
    targets = Targets(torch.tensor([[1.0, 1, 2, 2]]), torch.tensor([0]), trust)
    head = MarineSimilarityRPNHead(blocks=1, channels=2)
    losses = head.losses(VIEW, DenseBoxes(torch.full((32,), -1.0), boxes, None), targets)
    chance = 1 / (1 + exp(1))
    expected = 26 * bce(-1, 0) * chance**2 + 2 * bce(-1, 0.5) * (chance - 0.5) ** 2
    assert losses["loss_rpn_cls"].item() == pytest.approx(expected / 4, rel=1e-5)
    assert losses["loss_rpn_bbox"].item() == pytest.approx(0.5 / 4, rel=1e-5)


def test_relation_losses():
    """One region on the animal, one on background, and one where background is not trusted."""
    boxes = torch.tensor([[0.0, 0, 2, 1], [3, 0, 5, 2], [6, 2, 8, 4]])
    refined = torch.tensor([[0.0, 0, 2, 1.5], [3, 0, 5, 2], [6, 2, 8, 4]])
    matches = torch.tensor([[1.0, -1], [0.5, 3], [4, 4]])
    trust = torch.ones(4, 8)
    trust[2:, 6:] = 0
    targets = Targets(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([0]), trust.flatten())
    regions = Regions(refined, torch.tensor([0.3, -2, 5]), matches)
    head = MarineSimilarityRelationHead(blocks=1, channels=2)
    losses = head.losses(VIEW, boxes, regions, targets, SimpleNamespace(ratio=(1, 2, 1, 0)))
    expected = {
        "loss_cls": 0.5 * (bce(1, 1) + bce(0.5, 0) + bce(-1, 0)) / 8,
        "loss_bbox": 2 * (0.25 + 0.25 / 4) * 0.5 / 4,
        "loss_iou": 2 * (bce(0.3, 0.75) + bce(-2, 0)) / 3,
    }
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(expected, 1e-5)


def test_an_empty_picture_teaches_background():
    boxes = torch.tensor([[0.0, 0, 2, 1]])
    targets = Targets(boxes[:0], torch.zeros(0, dtype=torch.long), torch.ones(32))
    regions = Regions(boxes, torch.tensor([1.0]), torch.tensor([[2.0]]))
    head = MarineSimilarityRelationHead(blocks=1, channels=2)
    losses = head.losses(VIEW, boxes, regions, targets, SimpleNamespace(ratio=(1, 2, 1, 0)))
    expected = {"loss_cls": 0.5 * bce(2, 0) / 8, "loss_bbox": 0, "loss_iou": 2 * bce(1, 0)}
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(expected, 1e-5)
