"""ResNet-50 cut after its fourth stage, with the fifth kept for regions."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import resnet50
from torchvision.ops import FrozenBatchNorm2d

STRIDE = 16


class ResNetC4(nn.Module):
    """Takes RGB pictures from 0 to 255.

    MMFewShot's weights come from Caffe: they want BGR, and halve the size in a block's first
    convolution, not its second. `caffe` is saved with the weights, so it always agrees with them.
    """

    caffe: Tensor

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self._halving = [stage[0] for stage in (resnet.layer2, resnet.layer3, resnet.layer4)]
        self.register_buffer("caffe", torch.tensor(False))
        for frozen in (self.conv1, self.layer1, self.layer2):
            frozen.requires_grad_(False)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        caffe = state_dict.setdefault(f"{prefix}caffe", torch.tensor(True))
        for block in self._halving:
            block.conv1.stride, block.conv2.stride = ((2, 2), (1, 1)) if caffe else ((1, 1), (2, 2))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def forward(self, pictures: Tensor) -> Tensor:
        if self.caffe:
            pictures = (
                pictures.flip(1) - pictures.new_tensor([103.530, 116.280, 123.675])[:, None, None]
            )
        else:
            mean, deviation = pictures.new_tensor(
                [[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]]
            )[..., None, None]
            pictures = (pictures - mean) / deviation
        stem = self.maxpool(self.bn1(self.conv1(pictures)).relu_())
        return self.layer3(self.layer2(self.layer1(stem)))


def frozen_norm_resnet() -> nn.Module:
    """A ResNet-50 with random weights and no classifier, named as timm and mmdet name it."""
    resnet = resnet50(norm_layer=FrozenBatchNorm2d)
    del resnet.fc
    return resnet
