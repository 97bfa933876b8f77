"""The attention RPN of the `fast` preset: one box and one score for every token.

It reads the supports' attention and how alike neighbouring tokens are, not what they show, so
what it learns on base species carries over. All species share one pass.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from mmfs_marine.models.precision import reduced_precision
from mmfs_marine.models.view import NEIGHBOURS, View, clip_boxes

CONTEXT_CHANNELS = 16


def conv_block(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Convolution, group normalisation and ReLU."""
    conv = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(4, outputs), nn.ReLU(inplace=True))


@dataclass(frozen=True)
class DenseBoxes:
    """For each token a logit (HW), a box (HW x 4) and context for the next head (C x H x W)."""

    logits: Tensor
    boxes_xyxy: Tensor
    context: Tensor

    def best(self, count: int, extent: Tensor, iou: float = 0.6) -> tuple[Tensor, Tensor]:
        """Return the highest boxes after suppression, and their scores."""
        scores, order = self.logits.detach().sigmoid().topk(min(8 * count, len(self.logits)))
        boxes = clip_boxes(self.boxes_xyxy.detach()[order], extent)
        keep = nms(boxes, scores, iou)[:count]
        return boxes[keep], scores[keep]


class SimilarityRPN(nn.Module):
    """With `attention=False` it proposes any object, whatever the supports show."""

    def __init__(
        self, *, blocks: int, channels: int, width: int = 64, attention: bool = True
    ) -> None:
        super().__init__()
        self.attention = attention
        self.similarity = nn.Conv2d(blocks * len(NEIGHBOURS) ** 2, width, 1)
        self.support = nn.Conv2d(3, width, 3, padding=1)
        # What the attended tokens show. It stays 0 in base training, and learns the site's species.
        self.appearance = nn.Linear(channels, width, bias=False)
        nn.init.zeros_(self.appearance.weight)
        self.trunk = nn.ModuleList(conv_block(width, width, dilation=d) for d in (1, 2, 4, 8, 2, 1))
        self.predict = nn.Conv2d(width, 5, 3, padding=1)
        self.context = nn.Conv2d(width, CONTEXT_CHANNELS, 1)
        nn.init.normal_(self.predict.weight, std=0.002)
        self.predict.bias = nn.Parameter(torch.tensor([-3.0, 0.5, 0.5, 0.5, 0.5]))

    def forward(self, view: View, attention: Tensor) -> DenseBoxes:
        """`attention` is S x H x W; the strongest species counts at each token."""
        strongest = attention.amax(0).clamp(-0.2, 1.5) * self.attention
        nearby = F.max_pool2d(strongest[None], 7, 1, 3)[0].clamp(min=0.15)
        support = torch.stack([2 * strongest, strongest / nearby, torch.ones_like(strongest)])
        with reduced_precision(attention.device):
            hidden = (
                self.similarity(view.neighbour_similarities.flatten(0, 2)[None] * 2 - 0.7)
                + self.support(support[None])
                + self.appearance(view.contrasts[-1]).permute(2, 0, 1) * (0.5 + strongest)
            ).contiguous(memory_format=torch.channels_last)
            for block in self.trunk:
                hidden = hidden + block(hidden)
        outputs = self.predict(hidden)[0].flatten(1).T  # HW x 5
        reach = outputs[:, 1:].clamp(max=5).exp()
        centres = token_centres(view)
        boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)
        return DenseBoxes(outputs[:, 0], boxes, self.context(hidden)[0] / 4)


def token_centres(view: View) -> Tensor:
    """The x and y of each token's centre, HW x 2."""
    axes = [torch.arange(n, device=view.features.device) + 0.5 for n in view.features.shape[1:3]]
    return torch.cartesian_prod(*axes).flip(1)
