"""The multi-relation head of the `fast` preset.

The patch relation runs once for a region, and the two cheap ones for each of its species.
Shapes: N regions, S species, L backbone blocks, H x W tokens.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmfs_marine.models.precision import reduced_precision
from mmfs_marine.models.similarity_rpn import CONTEXT_CHANNELS, conv_block
from mmfs_marine.models.view import NEIGHBOURS, View, scale_boxes

CELLS = 16
LOCAL_CELLS = 6


@dataclass(frozen=True)
class Regions:
    """Each region's better box (N x 4), the logit of that box's IoU, and of each match (N x S)."""

    boxes_xyxy: Tensor
    quality: Tensor
    matches: Tensor


def window_grid(boxes_xyxy: Tensor, extent: Tensor, cells: int) -> Tensor:
    """Cell centres over each box, as `grid_sample` wants them; N x cells x cells x 2."""
    unit = boxes_xyxy / extent * 2 - 1
    steps = (torch.arange(cells, device=unit.device) + 0.5) / cells
    points = unit[:, None, :2] + steps[:, None] * (unit[:, None, 2:] - unit[:, None, :2])
    return torch.stack(torch.broadcast_tensors(points[:, None, :, 0], points[:, :, None, 1]), -1)


def sample(maps: Tensor, grid: Tensor) -> Tensor:
    """Read maps that all regions share (C x H x W) in each window; N x C x cells x cells."""
    cells = F.grid_sample(
        maps[None], grid.flatten(0, 1)[None], padding_mode="border", align_corners=False
    )
    return cells[0].unflatten(1, grid.shape[:2]).transpose(0, 1)


class PatchRelation(nn.Module):
    """A small CNN on a window twice the region's size: where its sides are, and how surely."""

    def __init__(self, *, blocks: int, width: int) -> None:
        super().__init__()
        self.colour = nn.Sequential(
            nn.Conv2d(3, 16, 4, 2, 1), nn.ReLU(inplace=True), nn.Conv2d(16, 24, 4, 2, 1)
        )
        inputs = 5 * blocks + CONTEXT_CHANNELS + 24 + 7
        self.fine = nn.Sequential(
            nn.Conv2d(inputs, width, 1), nn.ReLU(inplace=True), conv_block(width, width)
        )
        self.coarse = nn.Sequential(
            conv_block(width, 2 * width, stride=2), conv_block(2 * width, 2 * width)
        )
        self.whole = nn.Sequential(
            conv_block(2 * width, 2 * width, stride=2),
            nn.Flatten(),
            nn.Linear(32 * width, 256),
            nn.ReLU(inplace=True),
        )
        self.predict = nn.Linear(256, 2 + width)
        self.upward = nn.Conv2d(2 * width, width, 1)
        self.vote = nn.Conv2d(width, 8, 3, padding=1)
        for layer in (self.predict, self.vote):
            nn.init.normal_(layer.weight, std=0.005)

    def forward(
        self, view: View, boxes_xyxy: Tensor, attention: Tensor, context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From each region's own `attention` (N x HW), return boxes, IoU and match logits."""
        windows, extent = scale_boxes(boxes_xyxy, 2), view.extent
        grid = window_grid(windows, extent, CELLS)
        inside = view.coverage(boxes_xyxy)
        pools = torch.stack(
            [
                view.coverage(boxes_xyxy, 0.3),
                view.centre_weights(boxes_xyxy),
                view.coverage(windows) - inside,
            ],
            1,
        )
        pools = F.normalize(pools, p=1, dim=2, eps=1e-3)  # N x 3 x HW: centre, inside, ring
        tokens = view.contrasts.flatten(1, 2)
        probes = F.normalize(pools.flatten(0, 1) @ tokens, dim=-1)
        cosines = (probes @ tokens.mT).unflatten(1, pools.shape[:2]).transpose(0, 1).flatten(1, 2)
        level = (pools[:, 1] * attention).sum(1, keepdim=True).clamp(min=0.15)
        own = torch.cat(
            [cosines * 2, attention[:, None], (attention / level).clamp(-1, 2)[:, None]], 1
        )
        own = F.grid_sample(
            own.unflatten(2, context.shape[1:]), grid, padding_mode="border", align_corners=False
        )

        same = NEIGHBOURS.index(0)
        edges = 2 - 3 * view.neighbour_similarities[:, [same, same + 1], [same + 1, same]].flatten(
            0, 1
        )
        colour = sample(
            view.pixels.permute(2, 0, 1).float(), window_grid(windows, extent, 4 * CELLS)
        )
        colour = colour - colour.mean((2, 3), keepdim=True)
        colour = colour / (colour.square().mean((1, 2, 3), keepdim=True).sqrt() + 2)
        if self.training:
            colour = colour[:, torch.randperm(3)] * (torch.randint(2, ()) * 2 - 1)
        place = 2 * window_grid(
            extent.new_tensor([[0, 0, 1, 1]]), extent.new_ones(4), CELLS
        ).permute(0, 3, 1, 2)
        size = boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]
        in_picture = (grid.abs() < 1).all(-1)[:, None]
        layout = torch.broadcast_tensors(place, size.log()[..., None, None] - 1)
        cells = torch.cat(
            [own, sample(edges, grid), sample(context, grid), self.colour(colour), *layout], 1
        )
        cells = torch.cat([cells * in_picture, in_picture], 1)

        fine = self.fine(cells.contiguous(memory_format=torch.channels_last))
        coarse = self.coarse(fine)
        outputs = self.predict(self.whole(coarse))
        fine = (
            fine + F.interpolate(self.upward(coarse), scale_factor=2) + outputs[:, 2:, None, None]
        )
        # Every cell votes for where each side lies, in half sizes of the region.
        weights, offsets = self.vote(fine.relu()).float().flatten(2).chunk(2, 1)
        positions = place.flatten(2).repeat(1, 2, 1)
        near_side = -2 * (positions - positions.new_tensor([-1, -1, 1, 1])[:, None]).square()
        sides = ((weights + near_side).softmax(2) * (positions + offsets)).sum(2)
        centres = (boxes_xyxy[:, :2] + size / 2).repeat(1, 2)
        return centres + sides * size.repeat(1, 2) / 2, *outputs[:, :2].float().T


class SimilarityRelation(nn.Module):
    """The logits of the relations add. Without the patch relation, boxes stay as proposed."""

    def __init__(
        self,
        *,
        blocks: int,
        channels: int,
        width: int = 48,
        global_relation: bool = True,
        local_relation: bool = True,
        patch_relation: bool = True,
    ) -> None:
        super().__init__()
        if not (global_relation or local_relation or patch_relation):
            raise ValueError("Switch on at least one of the global, local and patch relations.")
        self.global_gain = nn.Parameter(torch.tensor(0.2)) if global_relation else None
        # A metric for the site's species. It stays 0 in base training.
        self.appearance = nn.Parameter(torch.zeros(channels, channels)) if global_relation else None
        self.local = (
            nn.Sequential(nn.Linear(LOCAL_CELLS**2 + 1, 32), nn.ReLU(), nn.Linear(32, 1))
            if local_relation
            else None
        )
        self.patch = PatchRelation(blocks=blocks, width=width) if patch_relation else None

    def forward(
        self,
        view: View,
        boxes_xyxy: Tensor,
        attention: Tensor,
        context: Tensor,
        centred: Tensor,
        appearance: Tensor,
    ) -> Regions:
        """`centred` are the query's tokens (HW x D) and `appearance` the species' (S x D)."""
        weights, maps = view.centre_weights(boxes_xyxy), attention.flatten(1)
        pooled = weights @ maps.T  # N x S
        matches, quality = torch.zeros_like(pooled), pooled.new_zeros(len(pooled))
        if self.global_gain is not None and self.appearance is not None:
            region = F.normalize(weights @ centred, dim=1)
            matches = (
                matches + (10 * self.global_gain * region + region @ self.appearance) @ appearance.T
            )
        if self.local is not None:
            cells = sample(
                attention, window_grid(scale_boxes(boxes_xyxy, 1.5), view.extent, LOCAL_CELLS)
            )
            matches = (
                matches
                + self.local(torch.cat([cells.flatten(2), pooled[..., None]], 2))[..., 0]
                + 4 * pooled
                - 3
            )
        if self.patch is not None:
            with reduced_precision(maps.device):
                boxes_xyxy, quality, match = self.patch(
                    view, boxes_xyxy, maps[pooled.argmax(1)], context
                )
            matches = matches + match[:, None]
        return Regions(boxes_xyxy, quality, matches)
