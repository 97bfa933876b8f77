"""Where 16-bit arithmetic pays."""

import torch

# Processors without it take five times as long in bfloat16 as in float32.
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def product_dtype(device: torch.device) -> torch.dtype:
    """The type in which this device multiplies matrices fastest."""
    if device.type == "cuda":
        # bfloat16 has the range for gradients that nothing scales. Cards have it from Ampere on.
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if HAS_BFLOAT16 else torch.float32


def reduced_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A context in which products and convolutions use `product_dtype`."""
    dtype = product_dtype(device)
    if dtype == torch.float32 or not enabled:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)
