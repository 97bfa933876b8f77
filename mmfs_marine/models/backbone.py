"""A frozen vision transformer, and a disk cache of what it computes."""

import hashlib
import math
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchvision.transforms.functional import normalize

from mmfs_marine.models.precision import HAS_BFLOAT16, reduced_precision
from mmfs_marine.structures import InputError, Pixels

PATCH = 14
MAX_ENLARGEMENT = 2.0
TILE_MARGIN = 3


def fit_to_tokens(
    pixels: Pixels, tokens: int, patch: int = PATCH, enlargement: float = MAX_ENLARGEMENT
) -> Pixels:
    """Resize a picture to whole patches, about `tokens` of them."""
    height, width = pixels.shape[:2]
    scale = min(math.sqrt(tokens / (height * width)), enlargement / patch)
    rows, columns = (min(max(round(side * scale), 2), tokens // 2) for side in (height, width))
    size = (columns * patch, rows * patch)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def weights_file(name: str, revision: str) -> str:
    """Find weights, timm's unless `name` has an owner: in the user's folder, on disk or online."""
    if folder := os.environ.get("MMFS_MARINE_BACKBONES"):
        return str(Path(folder, name, "model.safetensors"))
    where = name if "/" in name else f"timm/{name}", "model.safetensors"
    cached = try_to_load_from_cache(*where, revision=revision)
    if isinstance(cached, str):
        return cached
    # A wait of over 24 days, which some machines set to mean "for ever", overflows the client's.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    try:
        return hf_hub_download(*where, revision=revision)
    except OSError as error:
        raise InputError(
            f"The backbone {name} is not on this computer and could not be downloaded. Connect "
            f"once, or set MMFS_MARINE_BACKBONES to a folder that holds {name}/model.safetensors."
        ) from error


class FrozenBackbone:
    """Features from several blocks of a timm vision transformer.

    It is no `nn.Module`, so that its weights stay out of checkpoints and optimisers. Where
    `MMFS_MARINE_CACHE` names a folder, the features of each picture are kept there.
    """

    def __init__(self, *, name: str, revision: str, blocks: Sequence[int], tokens: int) -> None:
        self.name, self.revision, self.blocks, self.tokens = name, revision, list(blocks), tokens

    @cached_property
    def transformer(self) -> Any:
        """The network itself, loaded at first use."""
        import timm  # Takes a second, which cached features do not need.

        with torch.device("meta"):
            model: Any = timm.create_model(self.name, dynamic_img_size=True)
        model.load_state_dict(load_file(weights_file(self.name, self.revision)), assign=True)
        if not torch.cuda.is_available() and HAS_BFLOAT16:
            for block in model.blocks:
                block.attn = _PiecewiseAttention(block.attn.bfloat16())
                block.mlp.bfloat16()
        return model.eval().requires_grad_(False)

    def __call__(self, pixels: Pixels, device: torch.device) -> Tensor:
        """Return blocks x rows x columns x channels, in float16, for whole patches of pixels.

        A picture well over the token budget goes through in overlapping tiles, so that time and
        memory grow with its area and no faster.
        """
        rows, columns = (side // PATCH for side in pixels.shape[:2])
        if rows * columns <= 1.7 * self.tokens:
            return self._cached(pixels, device)
        axis = int(columns > rows)
        length = max(rows, columns)
        half, along = length // 2, pixels.swapaxes(0, axis)
        tiles = along[: (half + TILE_MARGIN) * PATCH], along[(half - TILE_MARGIN) * PATCH :]
        first, second = (self(np.ascontiguousarray(t.swapaxes(0, axis)), device) for t in tiles)
        kept = first.narrow(axis + 1, 0, half), second.narrow(axis + 1, TILE_MARGIN, length - half)
        return torch.cat(kept, axis + 1)

    def _cached(self, pixels: Pixels, device: torch.device) -> Tensor:
        folder = os.environ.get("MMFS_MARINE_CACHE")
        if not folder:
            return self._compute(pixels, device)
        described = f"{self.name} {self.revision} {self.blocks} {pixels.shape}".encode()
        path = Path(folder, hashlib.sha256(described + pixels.tobytes()).hexdigest())
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}")
            save_file({"features": self._compute(pixels, device)}, unfinished)
            unfinished.replace(path)
        return load_file(path)["features"].to(device)

    @torch.no_grad()
    def _compute(self, pixels: Pixels, device: torch.device) -> Tensor:
        model = self.transformer.to(device)
        picture = torch.from_numpy(pixels).to(device).permute(2, 0, 1) / 255
        picture = normalize(picture, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        with reduced_precision(device):
            return self._features(model, picture[None]).half().contiguous()

    def _features(self, model: Any, batch: Tensor) -> Tensor:
        maps = model.forward_intermediates(
            batch, indices=self.blocks, norm=True, intermediates_only=True
        )
        return torch.cat(maps).permute(0, 2, 3, 1)


class _PiecewiseAttention(nn.Module):
    """Self-attention in pieces that fit the processor's cache.

    torch's fused kernel gains nothing from bfloat16 on AMD processors; this is twice as fast.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.qkv, self.proj, self.scale = attention.qkv, attention.proj, attention.scale
        self.heads = attention.num_heads

    def forward(self, tokens: Tensor, **_: Any) -> Tensor:
        parts = self.qkv(tokens[0]).unflatten(1, (3, self.heads, -1)).permute(1, 2, 0, 3)
        mixed = [
            torch.cat([(rows @ keys.T).softmax(1) @ values for rows in queries.split(448)])
            for queries, keys, values in zip(
                parts[0] * self.scale, *parts[1:].contiguous(), strict=True
            )
        ]
        return self.proj(torch.cat(mixed, 1))[None]
