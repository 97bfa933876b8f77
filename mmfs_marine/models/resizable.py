"""A module whose buffers hold the supports' features, however many species there are."""

from typing import Any

import torch
from torch import nn


class ResizableBuffers(nn.Module):
    """Loading a state dict gives this module's own buffers the shapes that were saved."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            if prefix + name in state_dict:
                setattr(self, name, torch.empty_like(state_dict[prefix + name]).to(buffer))
        super()._load_from_state_dict(state_dict, prefix, *args)
