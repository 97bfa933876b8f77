"""The registered `paper` detector and heads: the losses of Attention-RPN."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.core import DeltaXYWHBBoxCoder, build_assigner, build_sampler
from mmdet.models import DETECTORS, HEADS
from torch import Tensor

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.pairs import contrastive_pairs
from mmfs_marine.models.paper import PaperNetwork
from mmfs_marine.models.paper_heads import REGION_DELTA_SCALES, AttentionRPN, MultiRelation
from mmfs_marine.plugin.detector import EpisodeDetector, build_heads
from mmfs_marine.plugin.episodes import Episode
from mmfs_marine.structures import LabelledSet


@dataclass(frozen=True)
class Way:
    """One species' supports, and the query's boxes that must not be taught as a mismatch."""

    rpn_prototype: Tensor
    roi_prototype: Tensor
    ignored_xyxy: Tensor


def _sample(boxes: Tensor, truth: Tensor, ignored: Tensor, cfg: Any) -> Any:
    labels = truth.new_zeros(len(truth), dtype=torch.long)
    assigned = build_assigner(cfg.assigner).assign(boxes, truth, ignored, labels)
    return build_sampler(cfg.sampler).sample(assigned, boxes, truth, labels)


@HEADS.register_module()
class MarineAttentionRPNHead(AttentionRPN):
    """Under the first way's prototype the true boxes are objects; under the others nothing is."""

    def losses(
        self, query: Tensor, size: Any, truth: Tensor, ways: list[Way], cfg: Any
    ) -> tuple[dict[str, Tensor], list[Tensor]]:
        """Return the losses and each way's proposals."""
        anchors, proposals = self.anchors(query), []
        loss_cls, loss_bbox, count = query.new_zeros(()), query.new_zeros(()), 0
        for place, way in enumerate(ways):
            logits, deltas = self(query, way.rpn_prototype)
            drawn = _sample(anchors, truth, way.ignored_xyxy, cfg)
            chosen = logits[torch.cat([drawn.pos_inds, drawn.neg_inds])]
            targets = torch.zeros_like(chosen)
            if place == 0:
                targets[: len(drawn.pos_inds)] = 1
                wanted = DeltaXYWHBBoxCoder().encode(drawn.pos_bboxes, drawn.pos_gt_bboxes)
                loss_bbox = F.l1_loss(deltas[drawn.pos_inds], wanted, reduction="sum")
            loss_cls = loss_cls + F.binary_cross_entropy_with_logits(
                chosen, targets, reduction="sum"
            )
            count += max(len(drawn.pos_inds), 1) + max(len(drawn.neg_inds), 1)
            proposals.append(
                self.propose(
                    logits,
                    deltas,
                    anchors,
                    size,
                    candidates=cfg.candidates,
                    proposals=cfg.proposals,
                )
            )
        return {"loss_rpn_cls": loss_cls / count, "loss_rpn_bbox": loss_bbox / count}, proposals


@HEADS.register_module()
class MarineMultiRelationHead(MultiRelation):
    """Learns from contrastive pairs of a region and a way."""

    def losses(
        self, drawn: list[Any], regions: list[Tensor], ways: list[Way], cfg: Any
    ) -> dict[str, Tensor]:
        """`drawn` has mmdet's sample for each way, foreground first, and `regions` its features."""
        outputs = [
            self(features, way.roi_prototype) for features, way in zip(regions, ways, strict=True)
        ]
        logits, deltas = map(torch.cat, zip(*outputs, strict=True))
        foreground = torch.cat([torch.arange(len(d.bboxes)) < len(d.pos_inds) for d in drawn]).to(
            logits.device
        )
        positive = torch.arange(len(logits), device=logits.device) < len(regions[0])
        pairs = contrastive_pairs(logits[:, 0], foreground, positive, cfg.ratio)
        matches = foreground & positive
        coder = DeltaXYWHBBoxCoder(target_stds=REGION_DELTA_SCALES)
        wanted = coder.encode(drawn[0].pos_bboxes, drawn[0].pos_gt_bboxes)
        return {
            "loss_cls": F.cross_entropy(logits[pairs], (~matches[pairs]).long(), reduction="sum")
            / max(len(pairs), 1),
            "loss_bbox": F.l1_loss(deltas[matches], wanted, reduction="sum") / max(len(logits), 1),
        }


@DETECTORS.register_module()
class MarinePaperDetector(PaperNetwork, EpisodeDetector):
    """With `pretrained`, training starts from timm's ImageNet weights."""

    rpn_head: MarineAttentionRPNHead
    roi_head: Any

    def __init__(
        self, *, train_cfg: Any = None, pretrained: bool | None = None, **arguments: Any
    ) -> None:
        super().__init__(**build_heads(arguments))
        self.describe(arguments, train_cfg)
        self.pretrained = pretrained

    def init_weights(self) -> None:
        if self.pretrained:
            self.load_imagenet_weights()

    def use_supports(self, supports: LabelledSet) -> None:
        super().use_supports(supports)
        self._boxes = [(p.path, box) for p in supports.pictures for box in p.boxes_xyxy]

    def episode_losses(self, episode: Episode) -> dict[str, Tensor]:
        query = episode.transformed
        boxes, labels, ignored = (
            torch.from_numpy(query[key]).to(self.device)
            for key in ("gt_bboxes", "gt_labels", "gt_bboxes_ignore")
        )
        read = lru_cache(read_picture)
        ways: list[Way] = []
        for label, shots in zip(episode.species, episode.shots, strict=True):
            encoded = self.encode([(read(self._boxes[i][0]), self._boxes[i][1]) for i in shots])
            # In a crowded frame, a negative species may be in the query too.
            unfair = torch.cat([ignored, boxes[labels == label]]) if ways else ignored
            ways.append(Way(encoded[0].mean(0), encoded[1].mean(0, keepdim=True), unfair))
        return self.losses(
            self.as_batch([query["img"][..., ::-1]]), boxes[labels == episode.species[0]], ways
        )

    def losses(self, picture: Tensor, truth: Tensor, ways: list[Way]) -> dict[str, Tensor]:
        """`truth` are the boxes of the first way's species in an RGB picture."""
        query, cfg = self.backbone(picture), self.train_cfg
        rpn_losses, proposals = self.rpn_head.losses(query, picture.shape[2:], truth, ways, cfg.rpn)
        drawn = [
            _sample(boxes, truth, way.ignored_xyxy, cfg.rcnn)
            for boxes, way in zip(proposals, ways, strict=True)
        ]
        regions = [self.pool(query, [sample.bboxes])[1] for sample in drawn]
        return rpn_losses | self.roi_head["bbox_head"].losses(drawn, regions, ways, cfg.rcnn)
