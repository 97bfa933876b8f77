"""Which region and support pairs two-way contrastive training learns from."""

from collections.abc import Sequence

import torch
from torch import Tensor


def contrastive_pairs(
    match_scores: Tensor,
    foreground: Tensor,
    positive_support: Tensor,
    ratio: Sequence[float] = (1, 2, 1, 0),
) -> Tensor:
    """Return the indices of the pairs to train on. Every argument has one entry for each pair.

    Four numbers in `ratio` are the shares of foreground and of background with the positive
    support, then of foreground and of background with a negative support. Three numbers are
    MMFewShot's rule, whose third group takes any region with a negative support. Every true match
    is kept; of the other groups, those that score most like a match.
    """
    if len(ratio) not in (3, 4) or ratio[0] <= 0 or min(ratio) < 0:
        raise ValueError(
            f"The contrastive ratio {ratio} should look like (1, 2, 1, 0) or (1, 2, 1)."
        )
    matches = (foreground & positive_support).nonzero()[:, 0]
    quotas = [round(max(len(matches), 1) * share / ratio[0]) for share in ratio[1:]]
    groups = [~foreground & positive_support]
    if len(ratio) == 4:
        groups += [foreground & ~positive_support, ~foreground & ~positive_support]
    else:
        groups += [~positive_support]
        quotas[0] = max(1, min(quotas[0], int(len(match_scores) / sum(ratio))))
        quotas[1] = min(quotas[1], quotas[0])
    hardest = match_scores.detach().argsort(descending=True, stable=True)
    kept = [hardest[group[hardest]][:quota] for group, quota in zip(groups, quotas, strict=True)]
    return torch.cat([matches, *kept])
