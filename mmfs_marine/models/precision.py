"""Where 16-bit arithmetic pays."""

import torch

# Processors without it take five times as long in bfloat16 as in float32.
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def product_dtype(device: torch.device) -> torch.dtype:
    """The type in which this device multiplies matrices fastest."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if HAS_BFLOAT16 else torch.float32


def reduced_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A context in which products and convolutions use `product_dtype`."""
    reduced = product_dtype(device) != torch.float32
    return torch.autocast(device.type, enabled=enabled and reduced)
