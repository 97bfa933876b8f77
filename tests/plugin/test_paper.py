"""The `paper` preset against the real MMFewShot."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmdet.datasets.pipelines import Compose
from mmfewshot.detection.datasets.pipelines import CropResizeInstance
from mmfewshot.detection.models import build_detector
from reef import ROOT, SUPPORTS, SURVEY, one_animal_a_picture

from mmfs_marine.evaluation import evaluate
from mmfs_marine.fitting import fit
from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.paper import crop_support
from mmfs_marine.plugin.dataset import MarineDataset
from mmfs_marine.plugin.paper import Way
from mmfs_marine.plugin.runs import read_config, train
from mmfs_marine.structures import InputError

SHOTS, REGIONS, SIZE = 2, 24, (256, 192)


@pytest.fixture(scope="module")
def host_cfg():
    overrides = {f"model.{head}.num_support_shots": SHOTS for head in ("rpn_head", "roi_head")}
    overrides["model.train_cfg.rcnn.sampler.num"] = REGIONS
    overrides["model.test_cfg.rpn.max_per_img"] = REGIONS
    return read_config(ROOT / "configs/baselines/attention_rpn.py", overrides)


@pytest.fixture(scope="module")
def host(host_cfg):
    """Random weights, scaled so that every layer matters and the scores spread out."""
    torch.manual_seed(0)
    detector = build_detector(host_cfg.model)
    with torch.no_grad():
        for name, tensor in detector.state_dict().items():
            if tensor.ndim > 1:
                tensor.normal_(std=tensor[0].numel() ** -0.5)
            elif name.endswith(("bias", "running_mean")):
                tensor.normal_(std=0.1)
            elif tensor.ndim:
                tensor.uniform_(0.7, 1.3)
        detector.backbone.conv1.weight /= 60
        detector.rpn_head.rpn_reg.weight /= 10
        detector.roi_head.bbox_head.local_correlation_fc_cls.weight /= 100
    return detector


@pytest.fixture(scope="module")
def checkpoint(host, host_cfg, tmp_path_factory):
    """As MMFewShot publishes them, with config entries and arrays in the metadata."""
    path = tmp_path_factory.mktemp("published") / "base.pth"
    meta = {"model_init_ann_cfg": [host_cfg.optimizer, np.ones(2, np.float32), np.float64(1)]}
    torch.save({"meta": meta, "state_dict": host.state_dict()}, path)
    return path


@pytest.fixture(scope="module")
def ours(checkpoint):
    overrides = {
        "model.train_cfg.rcnn.ratio": (1, 2, 1),
        "model.train_cfg.rcnn.sampler.num": REGIONS,
        "model.test_cfg": {"proposals": REGIONS, "long_side": SIZE[0], "short_side": SIZE[1]},
    }
    detector = build_detector(read_config(ROOT / "configs/paper_finetune.py", overrides).model)
    detector.load_state_dict(read_checkpoint(checkpoint))
    return detector


def host_supports(host_cfg):
    """The marine dataset's boxes through MMFewShot's support pipeline, by species."""
    pipeline = host_cfg.data.model_init.pipeline
    dataset = MarineDataset(SUPPORTS, shots=SHOTS, instance_wise=True, pipeline=pipeline)
    items = [
        {key: value.data for key, value in item.items()}
        for item in map(dataset.__getitem__, range(len(dataset)))
    ]
    items.sort(key=lambda item: int(item["gt_labels"]))
    batch = {key: [item[key] for item in items] for key in items[0]}
    return dataset.labelled, batch | {"img": torch.stack(batch["img"])}


def host_query(host_cfg, path):
    load, test = host_cfg.data.val.pipeline
    item = Compose([load, {**test, "img_scale": SIZE}])({"img_info": {"filename": path}})
    return item["img"][0][None], [item["img_metas"][0].data]


@torch.no_grad()
def test_same_boxes_and_scores_as_mmfewshot(host, host_cfg, ours):
    supports, batch = host_supports(host_cfg)
    host.eval().forward_model_init(**batch)
    (expected,) = host.simple_test(*host_query(host_cfg, SURVEY / "survey_0.jpg"), rescale=True)
    ours.eval().learn_supports(supports)
    pixels = read_picture(SURVEY / "survey_0.jpg")
    boxes, scores, labels = ours.detect_each_species(pixels)
    for label, rows in enumerate(expected):
        assert len(rows) >= 5 and np.ptp(rows[:, 4]) > 0.01
        np.testing.assert_allclose(scores[labels == label], rows[:, 4], atol=1e-4, rtol=0)
        # In pixels, of which float32 resolves 3e-5 at this size.
        np.testing.assert_allclose(boxes[labels == label], rows[:, :4], atol=1e-3, rtol=0)
    # MMFewShot gives one place several names; `detect` does not.
    assert len(ours.detect(pixels)) < len(boxes)


def test_same_losses_as_mmfewshot(host, host_cfg, ours):
    supports, batch = host_supports(host_cfg)
    picture, metas = host_query(host_cfg, SURVEY / "survey_0.jpg")
    truth = torch.tensor([[20.0, 30, 90, 100], [120, 60, 230, 170]])
    query = {"img": picture, "img_metas": metas, "gt_bboxes": [truth]}
    query["gt_labels"] = [torch.zeros(2, dtype=torch.long)]
    torch.manual_seed(1)
    expected = host.train().forward_train(query, {k: v[: 2 * SHOTS] for k, v in batch.items()})

    ways = []
    for label in (0, 1):
        shots = [
            (read_picture(p.path), box)
            for p in supports.pictures
            for box in p.boxes_xyxy[p.labels == label]
        ]
        for_rpn, for_relations = ours.encode(shots)
        ways.append(Way(for_rpn.mean(0), for_relations.mean(0, keepdim=True), truth[:0]))
    rgb = (picture + torch.tensor([103.53, 116.28, 123.675])[:, None, None]).flip(1)
    torch.manual_seed(1)
    losses = ours.train().losses(rgb, truth, ways)
    assert losses.keys() == {name for name in expected if "loss" in name}
    for name, value in losses.items():
        wanted = sum(expected[name]) if isinstance(expected[name], list) else expected[name]
        assert wanted > 1e-3
        assert value.item() == pytest.approx(wanted.item(), abs=1e-4), name


@given(st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(2, 50)] * 2))
def test_support_crops_are_mmfewshots(xywh):
    pixels = np.random.default_rng(0).integers(0, 256, (112, 120, 3), np.uint8)
    box = np.array([*xywh[:2], xywh[0] + xywh[2], xywh[1] + xywh[3]], np.float32)
    expected = CropResizeInstance(target_size=(64, 64))({"img": pixels, "gt_bboxes": box[None]})
    square, inner = crop_support(pixels, box, 64)
    assert np.abs(square.astype(int) - expected["img"]).max() <= 1
    assert inner.tolist() == expected["gt_bboxes"][0].tolist()


def test_fit_takes_an_mmfewshot_checkpoint_and_asks_for_one(checkpoint, tmp_path):
    one_animal_a_picture(tmp_path / "set", each=1)
    with pytest.raises(InputError, match="--base"):
        fit(tmp_path / "set", tmp_path / "model", preset="paper")
    species = fit(tmp_path / "set", tmp_path / "model", preset="paper", steps=0, base=checkpoint)
    assert species == read_labels(SUPPORTS).species


def test_paper_learns_a_few_pictures_by_heart(tmp_path):
    one_animal_a_picture(tmp_path / "set", each=1)
    cfg = read_config(
        ROOT / "configs/paper_base.py",
        {
            "work_dir": str(tmp_path / "run"),
            "model.frozen_parameters": ["backbone", "shared_head"],
            "model.support_side": 64,
            "model.train_cfg.rcnn.sampler.num": 8,
            "model.train_cfg.rpn.proposals": 5,
            "model.test_cfg": {"proposals": 5, "long_side": 120, "short_side": 120},
            "data.samples_per_gpu": 1,
            "data.train.dataset.source": str(tmp_path / "set"),
            "runner.max_iters": 60,
            "checkpoint_config": {"interval": -1, "save_last": False},
            "log_config.interval": 15,
        },
    )
    cfg.data.train.dataset.pipeline = cfg.query_pipeline[:2]
    cfg.optimizer = {"type": "AdamW", "lr": 1e-4, "fused": True}
    rates = {"rpn_conv": 0.1, "rpn_cls": 3, "rpn_reg": 0.1, "local": 0.1}
    cfg.optimizer["paramwise_cfg"] = {"custom_keys": {k: {"lr_mult": v} for k, v in rates.items()}}
    cfg.lr_config = {"policy": "CosineAnnealing", "min_lr": 0}
    train(cfg)
    scores = evaluate(tmp_path / "run/model.safetensors", tmp_path / "set", allow_overlap=True)
    assert scores.overall.ap50 >= 95
