"""The tokens that discovery works on."""

from typing import Any

from torch import Tensor

from mmfs_marine.models.backbone import FrozenBackbone


class DinoKeys(FrozenBackbone):
    """The keys of DINO ViT-S/16's last attention layer, which TokenCut compares."""

    def _features(self, model: Any, batch: Tensor) -> Tensor:
        tokens = model._pos_embed(model.patch_embed(batch))
        last = model.blocks[-1]
        keys = last.attn.qkv(last.norm1(model.blocks[:-1](tokens))).chunk(3, -1)[1]
        return keys[0, 1:].unflatten(0, [side // 16 for side in batch.shape[2:]])
