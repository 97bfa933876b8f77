"""Prototypes that filter a query's tokens, computed from the supports in closed form.

A token is described by a Gaussian kernel of its cosine to M landmarks. A species' prototype is
the mean description of its supports, whitened against the site's background and the other
species. Its correlation with a token, the attention, is near 1 on a support and 0 on background.

Shapes: S species, B support boxes, K tokens kept of a box, D channels, M landmarks.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from mmfs_marine.models.resizable import ResizableBuffers
from mmfs_marine.models.view import View

TOKENS_PER_SHOT = 16
GENERIC_TOKENS = 2048
MOST_SHOTS = 1500


@dataclass(frozen=True)
class Prototypes:
    """For each species, its attention filter (S x M) and its mean appearance (S x D)."""

    filters: Tensor
    appearance: Tensor


def shot_tokens(view: View, boxes_xyxy: Tensor) -> Tensor:
    """Sum up each box in K of its tokens, spread by the pooling weights; B x K x D."""
    cumulative = view.centre_weights(boxes_xyxy).cumsum(1)
    steps = (torch.arange(TOKENS_PER_SHOT, device=cumulative.device) + 0.5) / TOKENS_PER_SHOT
    chosen = torch.searchsorted(cumulative, steps.repeat(len(boxes_xyxy), 1))
    return view.tokens[chosen.clamp(max=len(view.tokens) - 1)].half()


class SupportAttention(ResizableBuffers):
    """Holds what is known of the site and of each species."""

    generic_background: Tensor
    mean: Tensor
    landmarks: Tensor
    whitening: Tensor
    unlabelled: Tensor
    incompleteness: Tensor
    filters: Tensor
    appearance: Tensor

    def __init__(self, *, channels: int, sharpness: float = 2.0, ridge: float = 2e-4) -> None:
        super().__init__()
        self.sharpness, self.ridge = sharpness, ridge
        # Background from base training, which is all there is when the supports are tight crops.
        self.register_buffer("generic_background", torch.zeros(0, channels, dtype=torch.half))
        for name in ("mean", "landmarks", "whitening", "unlabelled", "filters", "appearance"):
            self.register_buffer(name, torch.zeros(0))
        # From 0, where every animal in the support pictures has a box, to 1, where few have.
        self.register_buffer("incompleteness", torch.zeros(()))

    @property
    def prototypes(self) -> Prototypes:
        """The prototypes of all the supports."""
        return Prototypes(self.filters, self.appearance)

    def centred(self, tokens: Tensor) -> Tensor:
        """Unit vectors from the site's mean token."""
        return F.normalize(tokens.float() - self.mean, dim=-1)

    def describe(self, tokens: Tensor) -> Tensor:
        """The kernel to each landmark, ... x M."""
        return self._kernel(self.centred(tokens))

    def _kernel(self, centred: Tensor) -> Tensor:
        return (centred @ self.landmarks.T).sub_(1).mul_(self.sharpness).exp_()

    def forward(self, view: View, prototypes: Prototypes) -> Tensor:
        """Return each species' attention map, S x H x W."""
        attention = prototypes.filters @ self.describe(view.tokens).T
        return attention.unflatten(1, view.features.shape[1:3])

    def summarise(self, shots: Tensor) -> Tensor:
        """Reduce each box's tokens to its description and appearance, B x (M + D)."""
        return torch.cat(
            [
                torch.cat([self.describe(part).mean(1), self.centred(part.float().mean(1))], 1)
                for part in shots.split(256)
            ]
        )

    def build(self, summaries: Tensor, ways: Tensor, species: Tensor) -> Prototypes:
        """Make prototypes from summarised boxes; `ways` gives each box's place in `species`."""
        shares = F.normalize(F.one_hot(ways, len(species)).float(), p=1, dim=0)
        means = shares.T @ summaries
        described, appearance = means[:, : len(self.landmarks)], means[:, len(self.landmarks) :]
        described = described.lerp(self.unlabelled[species], self.incompleteness / 2)
        whitened = described @ self.whitening
        filters = whitened @ self.whitening.T / whitened.square().sum(1, keepdim=True)
        return Prototypes(filters, F.normalize(appearance, dim=1))

    @torch.no_grad()
    def fit(
        self,
        shots: Tensor,
        labels: Tensor,
        pictures: Tensor,
        around: Tensor,
        around_pictures: Tensor,
        thinning: float,
        empty: Tensor,
    ) -> Tensor:
        """Learn the site and its species; return the summaries of `shots`.

        `shots` (B x K x D) have a label and the index of their picture. `around` is a sample, one
        in `thinning`, of the tokens outside every box, where unlabelled animals may hide.
        `empty` are tokens known to be background.
        """
        generator = torch.Generator().manual_seed(0)
        count = int(labels.max()) + 1
        safe = torch.cat([empty, self.generic_background]).float()
        some = _sample_each(labels, max(MOST_SHOTS // count, 8), generator)
        animals = shots[some].float()
        self.mean = torch.cat([around.float(), safe, animals.mean(1)]).mean(0)
        exemplars, members = self.centred(animals.mean(1)), F.one_hot(labels[some], count).float()
        animals, around_centred = self.centred(animals), self.centred(around)

        hidden = _hidden_animals(
            exemplars, animals, members, pictures[some], around_centred, around_pictures
        )
        # A species that fills `share` of the sample, against boxes of about K tokens each.
        ratios = hidden.gt(0).sum(0) * thinning / (labels.bincount() * TOKENS_PER_SHOT)
        self.incompleteness = (ratios.median() / 2 - 0.25).clamp(0, 1)
        suspect = hidden.gt(0).any(1) & (self.incompleteness > 0)
        background = torch.cat([around_centred[~suspect], self.centred(safe)])

        each = max(256 // count, 2)
        self.landmarks = torch.cat(
            [_cluster(exemplars[members[:, s] > 0], min(each, 32), generator) for s in range(count)]
            + [_cluster(pool, 128, generator) for pool in (animals.flatten(0, 1), background)]
        )
        # Ridge regression in the kernel's own norm, with every species weighing the same.
        weights = (members / members.sum(0)).mean(1).repeat_interleave(
            TOKENS_PER_SHOT
        ) / TOKENS_PER_SHOT
        foreground = (self._kernel(animals.flatten(0, 1)) * weights[:, None].sqrt()).double()
        scatter = 0.3 * foreground.T @ foreground
        for part in background.split(4096):
            described = self._kernel(part).double()
            scatter += described.T @ described / len(background)
        prior = self._kernel(self.landmarks) + 0.01 * torch.eye(len(scatter), device=scatter.device)
        scatter += self.ridge * (1 + 10 * self.incompleteness) * prior
        self.whitening = torch.linalg.inv(torch.linalg.cholesky(scatter)).T.float().contiguous()

        summaries = self.summarise(shots)
        labelled = members.T @ summaries[some, : len(self.landmarks)] / members.sum(0)[:, None]
        likeliest = hidden.eq(2).float()
        self.unlabelled = (likeliest.T @ self._kernel(around_centred) + labelled) / (
            likeliest.sum(0)[:, None] + 1
        )
        prototypes = self.build(summaries, labels, torch.arange(count, device=labels.device))
        self.filters, self.appearance = prototypes.filters, prototypes.appearance
        return summaries


def _hidden_animals(
    exemplars: Tensor,
    animals: Tensor,
    members: Tensor,
    pictures: Tensor,
    around: Tensor,
    around_pictures: Tensor,
) -> Tensor:
    """Mark, for each species, the tokens outside boxes that may (1) or do (2) show it.

    A quarter of a species' own tokens pass the upper quartile of likeness to its supports in other
    pictures. So the unlabelled ones number about four times those outside that pass it too.
    """

    def likeness(tokens: Tensor, own_pictures: Tensor | None) -> Tensor:
        weights = (10 * tokens @ exemplars.T).exp()
        if own_pictures is None:
            return (weights @ members / members.sum(0)).log() / 10
        elsewhere = (own_pictures[:, None] != pictures).float()
        return ((weights * elsewhere) @ members / (elsewhere @ members)).log() / 10

    inside = likeness(animals.flatten(0, 1), pictures.repeat_interleave(TOKENS_PER_SHOT))
    own = members.repeat_interleave(TOKENS_PER_SHOT, 0) > 0
    # A species seen in one picture has no likeness to others; 0.55 is a usual quartile.
    quartile = inside.where(own, torch.nan).nanquantile(0.75, dim=0).nan_to_num(0.55)
    overall, elsewhere = likeness(around, None), likeness(around, around_pictures)
    counts = 4 * (elsewhere.where(~elsewhere.isnan(), overall) > quartile).sum(0)
    ranks = overall.argsort(0, descending=True).argsort(0)
    return (ranks < counts).long() + (ranks < counts / 2).long()


def _sample_each(labels: Tensor, most: int, generator: torch.Generator) -> Tensor:
    """Indices of at most `most` entries with each label."""
    order = torch.randperm(len(labels), generator=generator).to(labels.device)
    return torch.cat([order[labels[order] == label][:most] for label in labels.unique()])


def _cluster(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """A few rounds of k-means on the unit sphere."""
    centres = points[torch.randperm(len(points), generator=generator)[:count]]
    for _ in range(4 if len(points) > count else 0):
        nearest = F.one_hot((points @ centres.T).argmax(1), count).float()
        centres = F.normalize(nearest.T @ points + 1e-3 * centres, dim=1)
    return centres
