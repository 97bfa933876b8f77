"""Leave each animal one box and one species."""

from torch import Tensor
from torchvision.ops import box_area, nms

from mmfs_marine.models.view import intersections


def suppress(
    boxes_xyxy: Tensor, scores: Tensor, *, part: float, group: float, twin: float
) -> tuple[Tensor, Tensor, Tensor]:
    """From scores for each species (N x S), return the remaining boxes, scores and labels.

    Three kinds of box lose up to the given share of their score: a `part` lies within a better
    box, a `group` is half filled by better ones, and a `twin` mostly overlaps a better one of its
    species and about its size. They are not dropped, as one animal may swim before another.
    """
    scores, labels = scores.max(1)
    keep = nms(boxes_xyxy, scores, 0.5)
    boxes_xyxy, scores, labels = boxes_xyxy[keep], scores[keep], labels[keep]
    # Rows are the better boxes.
    shared, areas = intersections(boxes_xyxy, boxes_xyxy).triu(1), box_area(boxes_xyxy)
    within = (shared / areas).amax(0).square()
    filled = ((shared * (shared > 0.8 * areas[:, None])).sum(0) * 2 / areas).clamp(max=1)
    smaller, larger = areas.minimum(areas[:, None]), areas.maximum(areas[:, None])
    alike = (labels == labels[:, None]) & (smaller > 0.15 * larger)
    doubled = (alike * (shared / smaller - 0.4) / 0.6).clamp(min=0).amax(0)
    left = (1 - part * within) * (1 - group * filled) * (1 - twin * doubled)
    return boxes_xyxy, scores * left, labels
