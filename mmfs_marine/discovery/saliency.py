"""How likely each token is to show an object: a logistic probe that learnt from TokenCut's masks.

It generalises over many pictures what the cut finds in each, so it errs less than its teacher.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmfs_marine.discovery.features import CHANNELS


def cues(features: Tensor) -> Tensor:
    """The probe's inputs for each token of `AttendedTokens`, HW x 402."""
    tokens, whole, logits = features.float().flatten(0, 1).tensor_split([CHANNELS, 2 * CHANNELS], 1)
    tokens = F.normalize(tokens, dim=1)
    attended = torch.cat([logits, tokens @ whole[:1].T], 1)
    attended = (attended - attended.mean(0)) / (attended.std(0) + 1e-6)
    contrasts = F.normalize(tokens - tokens.mean(0), dim=1)
    cosines = contrasts @ contrasts.T
    alike = (6 * cosines).softmax(1)
    border = features.new_ones(features.shape[:2], dtype=torch.float32)
    border[1:-1, 1:-1] = 0
    at_border = alike @ border.view(-1, 1) / border.mean()
    extent = 5 * (cosines > 0.3).float().mean(1, keepdim=True)
    columns = [8 * tokens, attended, alike @ attended, at_border, at_border.clamp(max=1), extent]
    return F.pad(torch.cat(columns, 1), (0, 1), value=1)


def fit_probe(inputs: Tensor, targets: Tensor, ridge: float = 0.01) -> Tensor:
    """Logistic regression on targets from 0 to 1, by Newton's method."""
    weights, prior = inputs.new_zeros(inputs.shape[1]), ridge * torch.eye(inputs.shape[1])
    for _ in range(8):
        chances = (inputs @ weights).sigmoid()
        curvature = (inputs.T * chances * (1 - chances)) @ inputs / len(inputs) + prior
        slope = inputs.T @ (chances - targets) / len(inputs) + ridge * weights
        weights = weights - torch.linalg.solve(curvature, slope)
    return weights
