"""At what scale the backbone looks at a picture."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.backbone import FrozenBackbone, fit_to_tokens
from mmfs_marine.models.view import View, clip_boxes
from mmfs_marine.structures import LabelledPicture, Pixels

CROP_TOKENS = 64
# A picture also gets a close-up where a token of the whole view would span over 45 pixels: 4K, but
# not 1080p. The close-up's tokens span 28, up to nine times the budget.
CLOSE_UP_FROM_PIXELS, CLOSE_UP_PIXELS, MOST_CLOSE_UP = 45, 28, 9
SMALL_SIDE = 2.5
"""The close-up is for animals whose side is under this many tokens of the whole view."""


class Viewer:
    """Makes views. Those of support pictures stay in memory, up to `cache_megabytes`."""

    def __init__(self, backbone: dict[str, Any], cache_megabytes: int) -> None:
        self.backbone = FrozenBackbone(**backbone)
        self._room = cache_megabytes * 2**20
        self._kept: dict[Path, tuple[Tensor, Tensor]] = {}

    def view(self, pixels: Pixels, device: torch.device, tokens: int | None = None) -> View:
        """Run the backbone, by default at its token budget."""
        resized = fit_to_tokens(pixels, tokens or self.backbone.tokens)
        return View(self.backbone(resized, device), torch.from_numpy(resized).to(device))

    def close_up_tokens(self, width: int, height: int) -> int | None:
        """The tokens of a picture's close-up, or None if it needs none."""
        if width * height < self.backbone.tokens * CLOSE_UP_FROM_PIXELS**2:
            return None
        return min(width * height // CLOSE_UP_PIXELS**2, MOST_CLOSE_UP * self.backbone.tokens)

    def support(self, picture: LabelledPicture, device: torch.device) -> View:
        """View a support picture with its animals at the size at which detection meets them."""
        if picture.path in self._kept:
            return View(*self._kept[picture.path])
        tokens, shares = None, _shares(picture)
        if is_crop(picture):
            tokens = CROP_TOKENS
        elif len(shares) and np.median(shares) * self.backbone.tokens < SMALL_SIDE**2:
            tokens = self.close_up_tokens(picture.width, picture.height)
        view = self.view(read_picture(picture.path), device, tokens)
        self._room -= view.features.nbytes + view.pixels.nbytes
        if self._room >= 0:
            self._kept[picture.path] = (view.features, view.pixels)
        return view


def is_crop(picture: LabelledPicture) -> bool:
    """Whether the picture is cut to its one animal."""
    return len(picture.labels) == 1 and bool(_shares(picture)[0] > 0.95)


def in_tokens(boxes_xyxy: np.ndarray, picture: LabelledPicture, view: View) -> Tensor:
    """Move boxes from a picture's pixels to its view's tokens."""
    extent = view.extent
    fractions = extent.new_tensor(boxes_xyxy / ([picture.width, picture.height] * 2))
    return clip_boxes(fractions * extent, extent)


def _shares(picture: LabelledPicture) -> np.ndarray:
    """How much of the picture each box covers."""
    sides = picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]
    return sides.prod(1) / (picture.width * picture.height)
