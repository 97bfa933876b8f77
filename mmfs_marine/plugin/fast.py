"""The registered `fast` detector and heads: their targets and losses. Boxes are in tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.core import MaxIoUAssigner, bbox_overlaps
from mmdet.models import DETECTORS, HEADS
from mmdet.models.losses import GIoULoss
from safetensors.torch import load_file
from torch import Tensor
from torchvision.ops import box_area

from mmfs_marine.models.accurate import AccurateNetwork
from mmfs_marine.models.attention import Prototypes
from mmfs_marine.models.build import SHIPPED_WEIGHTS
from mmfs_marine.models.fast import FastNetwork, Fold
from mmfs_marine.models.pairs import contrastive_pairs
from mmfs_marine.models.similarity_relation import Regions, SimilarityRelation
from mmfs_marine.models.similarity_rpn import DenseBoxes, SimilarityRPN, token_centres
from mmfs_marine.models.view import View, clip_boxes, scale_boxes
from mmfs_marine.models.viewer import in_tokens, is_crop
from mmfs_marine.plugin.detector import EpisodeDetector, build_heads
from mmfs_marine.plugin.episodes import Episode
from mmfs_marine.structures import LabelledPicture, LabelledSet
from mmfs_marine.subsets import with_guesses

_giou_loss = GIoULoss(reduction="none")


@dataclass(frozen=True)
class Targets:
    """The query's boxes of the episode's species, and the way of each.

    `trust` says for each token, from 0 to 1, how sure we are that what has no box is background.
    """

    boxes_xyxy: Tensor
    ways: Tensor
    trust: Tensor


@HEADS.register_module()
class MarineSimilarityRPNHead(SimilarityRPN):
    """Tokens near an animal's centre learn its box, and score by how well they got it."""

    def losses(self, view: View, dense: DenseBoxes, targets: Targets) -> dict[str, Tensor]:
        wanted, weights = torch.zeros_like(dense.logits), targets.trust.clone()
        loss_bbox, truth = dense.boxes_xyxy.sum() * 0, targets.boxes_xyxy
        if len(truth):
            centres, halves = (truth[:, :2] + truth[:, 2:]) / 2, (truth[:, 2:] - truth[:, :2]) / 2
            distances = ((token_centres(view)[:, None] - centres) / halves.clamp(min=1.1)).norm(
                dim=2
            )
            distance, owner = distances.min(1)
            near = distance < 0.7
            owner, central = owner[near], (-2 * distance[near].square()).exp()
            # Each animal weighs the same, however many tokens it covers.
            shares = central / central.new_zeros(len(truth)).index_add(0, owner, central)[owner]
            loss_bbox = (_giou_loss(dense.boxes_xyxy[near], truth[owner]) * shares).sum()
            overlap = bbox_overlaps(dense.boxes_xyxy[near].detach(), truth[owner], is_aligned=True)
            wanted[near], weights[near] = overlap * central.sqrt(), (4 * shares).clamp(max=2)
        # The quality focal loss (Li et al., 2020).
        errors = F.binary_cross_entropy_with_logits(dense.logits, wanted, reduction="none")
        loss_cls = (errors * (dense.logits.sigmoid() - wanted).square() * weights).sum()
        count = max(len(truth), 4)
        return {"loss_rpn_cls": loss_cls / count, "loss_rpn_bbox": loss_bbox / count}


@HEADS.register_module()
class MarineSimilarityRelationHead(SimilarityRelation):
    """Regions learn their animal's box, its IoU, and from contrastive pairs its species."""

    def losses(
        self, view: View, boxes: Tensor, regions: Regions, targets: Targets, cfg: Any
    ) -> dict[str, Tensor]:
        truth = targets.boxes_xyxy
        assigned = MaxIoUAssigner(0.2, 0.2, match_low_quality=False).assign(boxes, truth)
        near, before = assigned.gt_inds > 0, assigned.max_overlaps
        owner, refined = assigned.gt_inds[near] - 1, regions.boxes_xyxy[near]
        sizes = (truth[owner, 2:] - truth[owner, :2]).repeat(1, 2)
        errors = _giou_loss(refined, truth[owner]) if len(owner) else refined.sum(1)
        errors = errors + ((refined - truth[owner]) / sizes).abs().mean(1)
        loss_bbox = (errors * before[near]).sum() / before[near].sum().clamp(min=4)

        after = F.pad(bbox_overlaps(regions.boxes_xyxy.detach(), truth), (0, 1)).amax(1)
        trust = (view.centre_weights(boxes) @ targets.trust).where(~near, 1)
        loss_iou = F.binary_cross_entropy_with_logits(regions.quality, after, trust)

        own = torch.zeros_like(regions.matches, dtype=torch.bool)
        own[near, targets.ways[owner]] = True
        foreground, background = (after >= 0.5) & near, (after < 0.4) & (trust > 0.5)
        present = F.one_hot(targets.ways, own.shape[1]).any(0) | (len(truth) == 0)
        usable = foreground | background
        logits, positive = (
            regions.matches[usable].flatten(),
            torch.where(foreground[:, None], own, present)[usable].flatten(),
        )
        foreground = foreground[usable].repeat_interleave(own.shape[1])
        pairs = contrastive_pairs(logits, foreground, positive, cfg.ratio)
        loss_cls = F.binary_cross_entropy_with_logits(
            logits[pairs], (foreground & positive)[pairs].float(), reduction="sum"
        )
        return {
            "loss_cls": 0.5 * loss_cls / max(len(pairs), 8),
            "loss_bbox": 2 * loss_bbox,
            "loss_iou": 2 * loss_iou,
        }


@DETECTORS.register_module()
class MarineFastDetector(FastNetwork, EpisodeDetector):
    """`base_weights` names shipped heads to start from, or is None for random ones."""

    rpn_head: MarineSimilarityRPNHead
    roi_head: MarineSimilarityRelationHead

    def __init__(
        self,
        *,
        train_cfg: Any = None,
        base_weights: str | None = None,
        pretrained: None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(**build_heads(arguments))
        self.describe(arguments, train_cfg)
        self.base_weights = base_weights

    def init_weights(self) -> None:
        if self.base_weights:
            self.load_state_dict(load_file(SHIPPED_WEIGHTS / self.base_weights), strict=False)

    def use_supports(self, supports: LabelledSet) -> None:
        super().use_supports(supports)
        if not self.base_weights:  # Untrained heads cannot look for animals that lack a box.
            self.fit_attention(supports, doubt=0, folds=1)
            return
        # The shipped heads look for them, so that a resumed run finds the same ones.
        trained = {name: value.detach().clone() for name, value in self.named_parameters()}
        self.init_weights()
        self.eval().learn_supports(supports)
        self.train().load_state_dict(trained, strict=False)

    def episode_losses(self, episode: Episode) -> dict[str, Tensor]:
        cfg, query = self.train_cfg, self._with_suspects(episode.query)
        view = self.viewer.support(query, self.device)
        groups = (query.boxes_xyxy, query.ignored_xyxy, query.rejected_xyxy)
        boxes = in_tokens(np.concatenate(groups), query, view)
        for axis, chance in enumerate(cfg.flips):
            if torch.rand(()) < chance:
                view, boxes = view.mirrored(boxes, axis)
        animals, ignored, rejected = boxes.split([len(group) for group in groups])
        fold = self.folds[query.path]
        prototypes = self._prototypes(episode, fold, view, torch.cat([animals, ignored]))
        attention = fold.attention(view, prototypes)

        places = [episode.species.index(s) if s in episode.species else -1 for s in query.labels]
        ways = torch.tensor(places, dtype=torch.long, device=self.device)
        attended = attention.amax(0).flatten() > cfg.suspect_attention
        trust = (1 - attended * self.incompleteness).maximum(view.covered(rejected))
        targets = Targets(animals[ways >= 0], ways[ways >= 0], trust * (1 - view.covered(ignored)))

        dense = self.rpn_head(view, attention)
        boxes = self._training_regions(view, dense, targets)
        centred = fold.attention.centred(view.tokens)
        regions = self.roi_head(
            view, boxes, attention, dense.context, centred, prototypes.appearance
        )
        losses = self.rpn_head.losses(view, dense, targets)
        losses |= self.roi_head.losses(view, boxes, regions, targets, cfg)
        # A tight crop would teach that every animal fills its picture.
        return {name: value * (not is_crop(query)) for name, value in losses.items()}

    def _with_suspects(self, query: LabelledPicture) -> LabelledPicture:
        """Where boxes are missing, the surest detections stand in and the less sure are ignored."""
        if self.incompleteness < 0.5 or query.path not in self.suspects:
            return query
        return with_guesses(query, self.suspects[query.path], *self.train_cfg.suspect_scores)

    def _prototypes(
        self, episode: Episode, fold: Fold, view: View, taken_xyxy: Tensor
    ) -> Prototypes:
        """Base scenes share no site, so there the query lends its own background."""
        groups = [s[fold.used[s]] if fold.used[s].any() else s for s in episode.shots]
        counts = torch.tensor([len(shots) for shots in groups], device=self.device)
        summaries, against = fold.summaries[np.concatenate(groups)], None
        if self.train_cfg.get("query_background"):
            free = view.tokens[view.covered(taken_xyxy) < 0.1]
            weight = torch.empty(()).uniform_(*np.log(self.train_cfg.query_background)).exp()
            against = fold.attention.describe(free[torch.randperm(len(free))[:96]])
            against = against * (weight / 96).sqrt()
        return fold.attention.build(
            summaries, torch.repeat_interleave(counts), len(counts), against
        )

    def _training_regions(self, view: View, dense: DenseBoxes, targets: Targets) -> Tensor:
        """Good proposals, true boxes from slightly to badly off, their parts, and pairs of them."""
        count, truth = self.train_cfg.regions // 8, targets.boxes_xyxy
        proposals, _ = dense.best(6 * count + 2 * len(truth), view.extent)
        proposals = proposals[torch.randperm(len(proposals))[: 4 * count]]
        large = truth[box_area(truth) > 20]
        large = large[torch.randperm(len(large)).repeat(2)[:count]]
        shifts = (torch.rand_like(large[:, :2]) - 0.5) * (large[:, 2:] - large[:, :2]) / 2
        parts = scale_boxes(large, 0.25 + 0.3 * torch.rand(()).item()) + shifts.repeat(1, 2)
        pairs = _with_nearest(truth)[torch.randperm(len(truth))[: count // 2]]
        truth = truth[torch.randperm(len(truth)).repeat(4)[: 3 * count]]
        noise = torch.randn_like(truth) * (0.03 + 0.2 * torch.rand_like(truth[:, :1]))
        moved = truth + (truth[:, 2:] - truth[:, :2]).repeat(1, 2) * noise.clamp(-0.4, 0.6)
        made = clip_boxes(torch.cat([moved, parts, pairs]), view.extent, 0.5)
        return torch.cat([proposals, made])


@DETECTORS.register_module()
class MarineAccurateDetector(MarineFastDetector, AccurateNetwork):
    """It trains as `MarineFastDetector` does."""


def _with_nearest(boxes_xyxy: Tensor) -> Tensor:
    """Grow each box to take in its nearest neighbour."""
    if len(boxes_xyxy) < 2:
        return boxes_xyxy
    other = boxes_xyxy[torch.cdist(boxes_xyxy, boxes_xyxy).argsort(1)[:, 1]]
    return torch.cat([boxes_xyxy.minimum(other)[:, :2], boxes_xyxy.maximum(other)[:, 2:]], 1)
