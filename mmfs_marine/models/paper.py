"""The `paper` preset: Attention-RPN on ResNet-50 C4, weight for weight as in MMFewShot."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.ops import batched_nms, nms, roi_align

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.backbone import weights_file
from mmfs_marine.models.network import Network, as_detections, require_supports
from mmfs_marine.models.paper_heads import (
    REGION_DELTA_SCALES,
    AttentionRPN,
    MultiRelation,
    apply_deltas,
)
from mmfs_marine.models.precision import reduced_precision
from mmfs_marine.models.resnet_c4 import STRIDE, ResNetC4, frozen_norm_resnet
from mmfs_marine.structures import Detections, LabelledSet, Pixels

CONTEXT_PIXELS = 16


def crop_support(pixels: Pixels, box_xyxy: np.ndarray, side: int) -> tuple[Pixels, np.ndarray]:
    """Return a square around a box, black beyond the picture, and the box within it.

    The rounding is MMFewShot's, so that its checkpoints see the supports they were trained on.
    """
    x1, y1, x2, y2 = (int(value) for value in box_xyxy)
    if y2 - y1 > x2 - x1:
        square, box = crop_support(pixels.swapaxes(0, 1), box_xyxy[[1, 0, 3, 2]], side)
        return square.swapaxes(0, 1), box[[1, 0, 3, 2]]
    left, right = max(x1 - CONTEXT_PIXELS, 0), min(x2 + CONTEXT_PIXELS, pixels.shape[1])
    span, middle = right - left, (y1 + y2) // 2
    top, bottom = int(middle - span / 2), int(middle + span / 2)
    band = pixels[max(top, 0) : max(bottom, 1), left:right]
    above = (span - len(band)) // 2
    square = np.pad(band, ((above, span - len(band) - above), (0, 0), (0, 0)))
    box_top = (span - (y2 - y1) + 1) // 2 + min(top, 0) + above
    box = np.array([x1 - left, box_top, x2 - left, box_top + y2 - y1]) * (side / span)
    resized = cv2.resize(square.astype(np.float32), (side, side))
    return resized.astype(np.uint8), np.trunc(box).astype(np.float32)


class PaperNetwork(Network):
    """Proposes and scores regions once for each species."""

    rpn_prototypes: Tensor
    roi_prototypes: Tensor

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        rpn_head: AttentionRPN,
        roi_head: MultiRelation,
        test_cfg: dict[str, Any],
        support_side: int = 320,
    ) -> None:
        super().__init__()
        resnet = frozen_norm_resnet()
        self.backbone, self.rpn_head = ResNetC4(resnet), rpn_head
        stage_five = nn.ModuleDict({"layer4": resnet.get_submodule("layer4")})
        self.roi_head = nn.ModuleDict({"shared_head": stage_five, "bbox_head": roi_head})
        self.imagenet, self.test_cfg, self.support_side = backbone, test_cfg, support_side
        self.register_buffer("rpn_prototypes", torch.zeros(0))
        self.register_buffer("roi_prototypes", torch.zeros(0))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        # MMFewShot saves its one backbone under two names, and no features of its supports.
        for key in [key for key in state_dict if key.startswith(f"{prefix}support_backbone.")]:
            del state_dict[key]
        for name, buffer in self.named_buffers(recurse=False):
            state_dict.setdefault(prefix + name, buffer[:0])
        super()._load_from_state_dict(state_dict, prefix, *args)

    def load_imagenet_weights(self) -> None:
        """Start the ResNet from timm's weights."""
        weights = load_file(weights_file(**self.imagenet))
        self.backbone.load_state_dict({**weights, "caffe": torch.tensor(False)}, strict=False)
        self.roi_head["shared_head"].load_state_dict(weights, strict=False)

    def pool(self, features: Tensor, boxes_xyxy: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the regions' features after stage four (14 x 14) and stage five (7 x 7)."""
        regions = roi_align(features.float(), boxes_xyxy, 14, 1 / STRIDE, aligned=True)
        stage_five = self.roi_head.get_submodule("shared_head.layer4")
        return regions, stage_five(regions.contiguous(memory_format=torch.channels_last))

    def as_batch(self, pictures: Sequence[np.ndarray]) -> Tensor:
        """Stack equally sized pictures for the backbone."""
        return torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2).float()

    def encode(self, shots: Sequence[tuple[Pixels, np.ndarray]]) -> tuple[Tensor, Tensor]:
        """For each picture and box, the features that the two heads compare with."""
        crops, boxes = zip(*(crop_support(*shot, self.support_side) for shot in shots), strict=True)
        rois = [torch.from_numpy(box)[None].to(self.device) for box in boxes]
        for_rpn, for_relations = self.pool(self.backbone(self.as_batch(crops)), rois)
        return for_rpn.mean((2, 3)), for_relations

    @torch.no_grad()
    def learn_supports(self, supports: LabelledSet) -> None:
        require_supports(supports)
        count = len(supports.species)
        sums = [
            torch.zeros(count, *shape, device=self.device) for shape in ((), (1024,), (2048, 7, 7))
        ]
        for picture in supports.pictures:
            pixels = read_picture(picture.path)
            for box, label in zip(picture.boxes_xyxy, picture.labels, strict=True):
                for total, value in zip(
                    sums, (torch.ones(1), *self.encode([(pixels, box)])), strict=True
                ):
                    total[label] += value[0]
        self.rpn_prototypes = sums[1] / sums[0][:, None]
        self.roi_prototypes = sums[2] / sums[0][:, None, None, None]
        self.thresholds = torch.full((count,), 0.5, device=self.device)

    def calibrate(self, supports: LabelledSet) -> None:
        self.learn_supports(supports)

    @torch.no_grad()
    def detect_each_species(self, pixels: Pixels) -> tuple[Tensor, Tensor, Tensor]:
        """Return boxes, scores and labels as MMFewShot does: one animal may have several names."""
        cfg, (height, width) = self.test_cfg, pixels.shape[:2]
        scale = min(cfg["long_side"] / max(height, width), cfg["short_side"] / min(height, width))
        size = (max(int(height * scale + 0.5), 1), max(int(width * scale + 0.5), 1))
        found = []
        with reduced_precision(self.device, enabled=cfg["reduced_precision"]):
            query = self.backbone(self.as_batch([cv2.resize(pixels, size[::-1])]))
            anchors = self.rpn_head.anchors(query)
            for label, prototype in enumerate(self.rpn_prototypes):
                logits, deltas = self.rpn_head(query, prototype)
                boxes = self.rpn_head.propose(
                    logits,
                    deltas,
                    anchors,
                    size,
                    candidates=cfg["candidates"],
                    proposals=cfg["proposals"],
                )
                logits, deltas = self.roi_head["bbox_head"](
                    self.pool(query, [boxes])[1], self.roi_prototypes[label, None]
                )
                boxes = apply_deltas(boxes, deltas * deltas.new_tensor(REGION_DELTA_SCALES), size)
                found.append(
                    (
                        boxes,
                        logits.softmax(1)[:, 0],
                        torch.full((len(boxes),), label, device=self.device),
                    )
                )
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        boxes = boxes / boxes.new_tensor([size[1] / width, size[0] / height] * 2)
        keep = batched_nms(boxes, scores, labels, 0.5)
        keep = keep[scores[keep] > cfg["min_score"]]
        return boxes[keep], scores[keep], labels[keep]

    def detect(self, pixels: Pixels) -> Detections:
        boxes, scores, labels = self.detect_each_species(pixels)
        keep = nms(boxes, scores, 0.5)
        keep = keep[(boxes[keep, 2:] > boxes[keep, :2]).all(1)]
        return as_detections(boxes[keep], scores[keep], labels[keep])
