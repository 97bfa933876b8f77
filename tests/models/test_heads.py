from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.models.attention import SupportAttention
from mmfs_marine.models.pairs import contrastive_pairs
from mmfs_marine.models.paper_heads import MultiRelation
from mmfs_marine.models.similarity_relation import SimilarityRelation
from mmfs_marine.models.similarity_rpn import SimilarityRPN
from mmfs_marine.models.view import NEIGHBOURS, View

RELATIONS = ("global_relation", "local_relation", "patch_relation")
SWITCHES = [dict(zip(RELATIONS, on, strict=True)) for on in product([True, False], repeat=3)]


@pytest.fixture
def view():
    torch.manual_seed(0)
    return View(torch.randn(2, 6, 9, 10).half(), torch.randint(256, (84, 126, 3)).byte())


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40), st.randoms())
def test_pairs_are_one_two_one_zero_and_the_hardest(kinds, random):
    scores = random.sample(range(len(kinds)), len(kinds))
    hardest = sorted(range(len(kinds)), key=lambda i: -scores[i])
    matches = [i for i in hardest if kinds[i] == (True, True)]
    unit = max(len(matches), 1)
    expected = matches + [i for i in hardest if kinds[i] == (False, True)][: 2 * unit]
    expected += [i for i in hardest if kinds[i] == (True, False)][:unit]
    chosen = contrastive_pairs(torch.tensor(scores), *torch.tensor(kinds).T)
    assert sorted(chosen.tolist()) == sorted(expected)


@pytest.mark.parametrize("switches", SWITCHES[:-1])
def test_each_relation_switches_off_at_any_width(switches, view):
    head = MultiRelation(channels=42, **switches)
    logits, deltas = head(torch.randn(5, 42, 7, 7), torch.randn(1, 42, 7, 7))
    assert logits.shape == (5, 2)
    assert bool(deltas.any()) == switches["patch_relation"]
    names = {name.split("_")[0] + "_relation" for name, _ in head.named_parameters()}
    assert names == {name for name, on in switches.items() if on}

    boxes, attention = torch.tensor([[1.0, 1, 4, 3]]), torch.rand(3, 6, 9)
    context = SimilarityRPN(blocks=2, channels=10)(view, attention).context
    head = SimilarityRelation(blocks=2, channels=10, **switches)
    regions = head(view, boxes, attention, context, view.tokens, torch.randn(3, 10))
    assert regions.matches.shape == (1, 3)
    assert regions.boxes_xyxy.equal(boxes) != switches["patch_relation"]


def test_some_relation_is_needed():
    with pytest.raises(ValueError, match="at least one"):
        MultiRelation(channels=6, **SWITCHES[-1])


@pytest.mark.parametrize("attention", [True, False])
def test_the_supports_steer_the_proposals(attention, view):
    head = SimilarityRPN(blocks=2, channels=10, attention=attention)
    first, second = (head(view, torch.rand(2, 6, 9)).logits for _ in range(2))
    assert first.equal(second) != attention


def test_neighbour_similarities_are_cosines(view):
    centred = view.features.float() - view.features.float().mean((1, 2), keepdim=True)
    for (i, down), (j, right) in product(enumerate(NEIGHBOURS), repeat=2):
        y, x = 2 + down, 5 + right
        inside = 0 <= y < 6 and 0 <= x < 9
        cosine = F.cosine_similarity(centred[1, 2, 5], centred[1, y, x], dim=0) if inside else 0
        assert view.neighbour_similarities[1, i, j, 2, 5].item() == pytest.approx(
            float(cosine), abs=0.02
        )


def test_filters_solve_the_ridge_regression():
    torch.manual_seed(0)
    shots, labels, background = torch.randn(6, 16, 8), torch.arange(6) % 2, torch.randn(300, 8)
    attention = SupportAttention(channels=8, ridge=1e-3)
    attention.fit(shots, labels, background, doubt=0)
    summaries = attention.summarise(shots)
    marks = attention.landmarks.double().numpy()

    def describe(tokens):
        centred = (tokens.flatten(0, -2) - attention.mean).double().numpy()
        return np.exp(2 * (centred / np.linalg.norm(centred, axis=1, keepdims=True) @ marks.T - 1))

    scatter = describe(background).T @ describe(background) / 300
    scatter += 0.3 * describe(shots).T @ describe(shots) / 96
    scatter += (
        1e-3 * (1 + 100 / 6) * (np.exp(2 * (marks @ marks.T - 1)) + 0.01 * np.eye(len(marks)))
    )
    mean, extra = describe(shots[labels == 1]).mean(0), describe(torch.randn(4, 8))
    against = attention.build(summaries, labels, 2, torch.from_numpy(extra).float())
    for found, added in ((attention.filters, 0), (against.filters, extra.T @ extra)):
        expected = np.linalg.solve(scatter + added, mean)
        probes = describe(background)
        np.testing.assert_allclose(
            probes @ found[1].numpy(), probes @ expected / (mean @ expected), atol=2e-3
        )
