"""Pipeline steps that read pictures as the rest of the product does."""

from pathlib import Path
from typing import Any

import torch
from mmcv.parallel import DataContainer
from mmdet.datasets.builder import PIPELINES

from mmfs_marine.io.pictures import read_picture


@PIPELINES.register_module()
class LoadMarinePicture:
    """In place of `LoadImageFromFile`: every format that `check` accepts, upright, in BGR."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        path = Path(results["img_info"]["filename"])
        picture = read_picture(path)[..., ::-1].copy()
        results.update(filename=str(path), ori_filename=path.name, img=picture, img_fields=["img"])
        results.update(img_shape=picture.shape, ori_shape=picture.shape)
        return results


@PIPELINES.register_module()
class PackMarineQuery:
    """Hands a picture to our detectors as it is. They resize it themselves, as `detect` does."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        meta = {key: results[key] for key in ("filename", "ori_filename", "img_shape", "ori_shape")}
        meta["species"] = results["img_info"]["species"]
        meta["img_norm_cfg"] = {"mean": (0, 0, 0), "std": (1, 1, 1), "to_rgb": False}
        picture = torch.from_numpy(results["img"]).permute(2, 0, 1).float()
        return {
            "img": [DataContainer(picture, stack=True)],
            "img_metas": [DataContainer(meta, cpu_only=True)],
        }
