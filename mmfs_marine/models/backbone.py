"""A frozen vision transformer, and a disk cache of what it computes."""

import hashlib
import math
import os
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from mmfs_marine.structures import Pixels

PATCH = 14
MAX_ENLARGEMENT = 2.0


def fit_to_tokens(pixels: Pixels, tokens: int) -> Pixels:
    """Resize a picture to whole patches, about `tokens` of them."""
    height, width = pixels.shape[:2]
    scale = min(math.sqrt(tokens / (height * width)), MAX_ENLARGEMENT / PATCH)
    rows, columns = (min(max(round(side * scale), 2), tokens // 2) for side in (height, width))
    size = (columns * PATCH, rows * PATCH)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))
