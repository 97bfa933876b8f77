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
    filters: Tensor
    appearance: Tensor

    def __init__(self, *, channels: int, sharpness: float = 2.0, ridge: float = 2e-4) -> None:
        super().__init__()
        self.sharpness, self.ridge = sharpness, ridge
        # Background from base training, which is all there is when the supports are tight crops.
        self.register_buffer("generic_background", torch.zeros(0, channels, dtype=torch.half))
        for name in ("mean", "landmarks", "whitening", "filters", "appearance"):
            self.register_buffer(name, torch.zeros(0))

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

    def build(
        self, summaries: Tensor, ways: Tensor, count: int, against: Tensor | None = None
    ) -> Prototypes:
        """Make `count` prototypes from summarised boxes, of which `ways` says whose they are.

        `against` are weighted descriptions of further background for the filters to suppress.
        """
        means = F.normalize(F.one_hot(ways, count).float(), p=1, dim=0).T @ summaries
        described, appearance = means[:, : len(self.landmarks)], means[:, len(self.landmarks) :]
        whitened = direction = described @ self.whitening
        if against is not None:  # Woodbury's identity adds them to the scatter.
            extra = against @ self.whitening
            gram = extra @ extra.T + torch.eye(len(extra), device=extra.device)
            direction = whitened - whitened @ extra.T @ torch.linalg.solve(gram, extra)
        filters = direction @ self.whitening.T / (direction * whitened).sum(1, keepdim=True)
        return Prototypes(filters, F.normalize(appearance, dim=1))

    @torch.no_grad()
    def fit(self, shots: Tensor, labels: Tensor, background: Tensor, doubt: float) -> None:
        """Learn the site, and its species from `shots` (B x K x D).

        `doubt`, from 0 to 1, is how likely the `background` tokens are to include animals. A
        larger ridge then keeps the filters from learning to suppress them.
        """
        generator = torch.Generator().manual_seed(0)
        count = int(labels.max()) + 1
        some = _sample_each(labels, max(MOST_SHOTS // count, 8), generator)
        animals, members = shots[some].float(), F.one_hot(labels[some], count).float()
        background = torch.cat([background, self.generic_background]).float()
        self.mean = torch.cat([background, animals.mean(1)]).mean(0)
        exemplars, background = self.centred(animals.mean(1)), self.centred(background)
        animals = self.centred(animals.flatten(0, 1))

        each = min(max(256 // count, 2), 32)
        self.landmarks = torch.cat(
            [_cluster(exemplars[own > 0], each, generator) for own in members.T]
            + [_cluster(pool, 128, generator) for pool in (animals, background)]
        )
        # Ridge regression in the kernel's own norm, with every species weighing the same.
        weights = (members / members.sum(0)).mean(1) / TOKENS_PER_SHOT
        weights = weights.repeat_interleave(TOKENS_PER_SHOT)[:, None].sqrt()
        foreground = (self._kernel(animals) * weights).double()
        scatter = 0.3 * foreground.T @ foreground
        for part in background.split(4096):
            described = self._kernel(part).double()
            scatter += described.T @ described / len(background)
        prior = self._kernel(self.landmarks) + 0.01 * torch.eye(len(scatter), device=scatter.device)
        scatter += self.ridge * (1 + 25 * doubt + 100 / len(labels)) * prior
        self.whitening = torch.linalg.inv(torch.linalg.cholesky(scatter)).T.float().contiguous()

        prototypes = self.build(self.summarise(shots), labels, count)
        self.filters, self.appearance = prototypes.filters, prototypes.appearance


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
