"""SAM-B (Kirillov et al., 2023), prompted with boxes."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from torchvision.transforms.functional import normalize

from mmfs_marine.models.backbone import FrozenBackbone, weights_file
from mmfs_marine.models.precision import reduced_precision
from mmfs_marine.structures import Pixels

_PATCH = 16
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Outliner(FrozenBackbone):
    """SAM learnt on pictures with a `side` of 1,024 pixels. At 512 it is five times as fast."""

    def __init__(self, *, name: str, revision: str, side: int) -> None:
        super().__init__(name=name, revision=revision, blocks=(), tokens=(side // _PATCH) ** 2)
        self.side = side

    @cached_property
    def transformer(self) -> Any:
        """The network, with its position tables resampled to `side`."""
        from transformers import SamConfig, SamModel  # Takes seconds, which `fast` need not spend.

        size: Any = {"image_size": self.side}
        with torch.device("meta"):
            model: Any = SamModel(SamConfig(vision_config=size, prompt_encoder_config=dict(size)))
        weights = load_file(weights_file(self.name, self.revision))
        tied = weights["shared_image_embedding.positional_embedding"]
        weights["prompt_encoder.shared_embedding.positional_embedding"] = tied
        for name, wanted in model.state_dict().items():
            if weights[name].shape != wanted.shape:
                weights[name] = _resampled(weights[name], wanted.shape)
        model.load_state_dict(weights, assign=True)
        return model.eval().requires_grad_(False)

    @torch.no_grad()
    def extents(self, pixels: Pixels, boxes_xyxy: Tensor) -> Tensor:
        """The box around the outline in each box; both are in fractions. No outline gives 0s."""
        picture, device = Image.fromarray(pixels), boxes_xyxy.device
        width, height = (max(round(n * self.side / max(picture.size)), 1) for n in picture.size)
        resized = np.array(picture.resize((width, height), Image.Resampling.BILINEAR))
        size = boxes_xyxy.new_tensor([width, height] * 2)
        embeddings = self._cached(resized, device).float()
        with reduced_precision(device):
            logits = self.transformer.to(device)(
                image_embeddings=embeddings,
                input_boxes=(boxes_xyxy * size)[None],
                multimask_output=False,
            ).pred_masks[0]
        masks = F.interpolate(logits.float(), self.side, mode="bilinear")[:, 0, :height, :width] > 0
        spans = masks.any(1).int(), masks.any(2).int()
        starts = [span.argmax(1) for span in spans]
        ends = [span.shape[1] - span.flip(1).argmax(1) for span in spans]
        return torch.stack([*starts, *ends], 1) * spans[0].amax(1, keepdim=True) / size

    @torch.no_grad()
    def _compute(self, pixels: Pixels, device: torch.device) -> Tensor:
        picture = torch.from_numpy(pixels).to(device).permute(2, 0, 1) / 255
        padding = (0, self.side - pixels.shape[1], 0, self.side - pixels.shape[0])
        square = F.pad(normalize(picture, _MEAN, _DEVIATION), padding)
        with reduced_precision(device):
            embeddings = self.transformer.to(device).get_image_embeddings(square[None])
        return embeddings.half().contiguous()


def _resampled(table: Tensor, shape: torch.Size) -> Tensor:
    """Resize a table of relative (N x C) or of absolute (1 x H x W x C) positions."""
    if table.ndim == 2:
        return F.interpolate(table.T[None], shape[0], mode="linear")[0].T
    return F.interpolate(table.movedim(3, 1), shape[1:3], mode="bilinear").movedim(1, 3)
