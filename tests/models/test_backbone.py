import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from mmengine import Config
from reef import ROOT, SURVEY
from safetensors.torch import load_file
from torchvision.transforms.functional import normalize, to_tensor

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.backbone import FrozenBackbone, fit_to_tokens, weights_file

SETTINGS = Config.fromfile(ROOT / "configs/_base_/fast.py").model.backbone
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def pixels():
    return fit_to_tokens(read_picture(SURVEY / "survey_0.jpg"), 500)


@torch.no_grad()
def test_features_are_timms(pixels):
    model = timm.create_model(SETTINGS.name, dynamic_img_size=True).eval()
    model.load_state_dict(load_file(weights_file(SETTINGS.name, SETTINGS.revision)))
    picture = normalize(to_tensor(pixels), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    expected = model.forward_features(picture[None])[0, model.num_prefix_tokens :]
    features = FrozenBackbone(**SETTINGS)(pixels, CPU)[-1].flatten(0, 1).float()
    assert F.cosine_similarity(features, expected).mean() > 0.999


def test_tiles_join_in_the_right_places(monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (37 * 14, 50 * 14, 3), np.uint8)
    backbone, seen = FrozenBackbone(**{**SETTINGS, "tokens": 200}), []

    def corners(tile, device):
        seen.append(tile.size // 3 // 14**2)
        return torch.from_numpy(tile[::14, ::14].copy())[None]

    monkeypatch.setattr(backbone, "_cached", corners)
    assert backbone(pixels, CPU)[0].tolist() == pixels[::14, ::14].tolist()
    assert max(seen) <= 340
