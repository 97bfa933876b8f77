"""The tokens that discovery works on."""

from typing import Any

import torch
from torch import Tensor

from mmfs_marine.models.backbone import FrozenBackbone, fit_to_tokens
from mmfs_marine.structures import Pixels

CHANNELS = 384


class DinoKeys(FrozenBackbone):
    """The keys of DINO ViT-S/16's last attention layer, which TokenCut compares."""

    def __init__(self) -> None:
        revision = "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4"
        super().__init__(
            name="vit_small_patch16_224.dino", revision=revision, blocks=[11], tokens=1024
        )

    def resize(self, pixels: Pixels) -> Pixels:
        """To whole patches, and to at most 500 pixels a side."""
        return fit_to_tokens(pixels, self.tokens, 16, min(500 / max(pixels.shape[:2]), 1))

    def _features(self, model: Any, batch: Tensor) -> Tensor:
        tokens = model._pos_embed(model.patch_embed(batch))
        last = model.blocks[-1]
        keys = last.attn.qkv(last.norm1(model.blocks[:-1](tokens))).chunk(3, -1)[1]
        return keys[0, 1:].unflatten(0, [side // 16 for side in batch.shape[2:]])


class AttendedTokens(FrozenBackbone):
    """DINOv2-S. Each place has its token, the class token, and six logits of its attention."""

    def __init__(self) -> None:
        revision = "c04b5193082a8d5b0c4856c7937384a48136c5de"
        super().__init__(
            name="vit_small_patch14_reg4_dinov2.lvd142m", revision=revision, blocks=[], tokens=768
        )

    def resize(self, pixels: Pixels) -> Pixels:
        """To whole patches, within the token budget."""
        return fit_to_tokens(pixels, self.tokens)

    def _features(self, model: Any, batch: Tensor) -> Tensor:
        tokens = model.blocks[:-1](model._pos_embed(model.patch_embed(batch)))
        last, first = model.blocks[-1], model.num_prefix_tokens
        queries, keys, _ = last.attn.qkv(last.norm1(tokens))[0].unflatten(1, (3, 6, -1)).unbind(1)
        logits = (keys[first:] * queries[0]).sum(2) * last.attn.scale
        tokens = model.norm(last(tokens))[0]
        joined = torch.cat([*torch.broadcast_tensors(tokens[first:], tokens[:1]), logits], 1)
        return joined.unflatten(0, [side // 14 for side in batch.shape[2:]])
