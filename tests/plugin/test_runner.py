"""Training and testing in MMFewShot's runner."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from mmfewshot.detection.models import build_detector
from reef import ROOT, SUPPORTS, SURVEY, one_animal_a_picture

from mmfs_marine.evaluation import evaluate
from mmfs_marine.fitting import fit
from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.io.model_file import read_model_file
from mmfs_marine.plugin import runs
from mmfs_marine.plugin.fast import MarineFastDetector
from mmfs_marine.structures import InputError

STEPS = 6


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """A user's config, with supports in a folder whose name gives the site away."""
    folder = tmp_path_factory.mktemp("config")
    supports = shutil.copytree(SUPPORTS, folder / "secret_bank")
    (folder / "reef.py").write_text(
        f"_base_ = {str(ROOT / 'configs/fast_finetune.py')!r}\n"
        f"data = dict(train=dict(dataset=dict(source={str(supports)!r})),\n"
        f"            test=dict(source={str(SURVEY)!r}))\n"
        f"runner = dict(max_iters={STEPS})\n"
        "checkpoint_config = dict(interval=3)\n"
    )
    return folder / "reef.py"


def train(config, work_dir, **overrides):
    runs.train(runs.read_config(config, {"work_dir": str(work_dir), **overrides}))
    return read_model_file(work_dir / "model.safetensors").tensors


def tool(name, *arguments):
    command = [sys.executable, ROOT / "tools" / name, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def same(first, second):
    return first.keys() == second.keys() and all(first[k].equal(second[k]) for k in first)


@pytest.fixture(scope="module")
def run(config):
    done = tool("train.py", config, "--work-dir", config.parent / "run", "--deterministic")
    assert done.returncode == 0, done.stderr
    return config.parent / "run"


@pytest.fixture(scope="module")
def weights(run):
    return read_model_file(run / "model.safetensors").tensors


def test_fit_and_one_seed_give_the_tools_weights_and_another_seed_does_not(
    config, weights, tmp_path
):
    fit(SUPPORTS, tmp_path / "model", steps=STEPS)
    assert same(read_model_file(tmp_path / "model").tensors, weights)
    assert not same(train(config, tmp_path / "other", seed=1), weights)


def test_a_resumed_run_ends_as_an_unbroken_one(config, run, weights, tmp_path):
    assert same(train(config, tmp_path, resume_from=str(run / "iter_3.pth")), weights)


def test_a_checkpoint_holds_features_and_no_paths(config, run, tmp_path):
    for name in ("latest.pth", "model.safetensors"):
        assert b"secret_bank" not in (run / name).read_bytes()
        assert b"supports_0" not in (run / name).read_bytes()
    gone = "data.train.dataset.source=moved"
    outputs = ("--eval", "bbox", "--out", tmp_path / "a.pkl", "--show-dir", tmp_path / "drawn")
    done = tool("test.py", config, run / "latest.pth", *outputs, "--cfg-options", gone)
    assert done.returncode == 0, done.stderr
    figure = 100 * json.loads(done.stdout.splitlines()[-1])["bbox_mAP"]
    assert figure == pytest.approx(evaluate(run / "model.safetensors", SURVEY).overall.ap, abs=0.01)
    assert figure > 50
    assert len(pickle.loads((tmp_path / "a.pkl").read_bytes())) == 6
    assert len(list((tmp_path / "drawn").iterdir())) == 6


def test_testing_takes_batches_and_refuses_supports(config, run):
    def score(**overrides):
        return runs.test(runs.read_config(config, overrides), run / "latest.pth", metrics=["bbox"])

    assert score(**{"data.test.samples_per_gpu": 4}) == score()
    with pytest.raises(InputError, match="also supports"):
        score(**{"data.test.source": str(SUPPORTS)})


def test_new_supports_replace_a_checkpoints_and_one_species_trains(config, run, tmp_path):
    options = {"data.train.dataset.classes": ["urchin"], "load_from": str(run / "latest.pth")}
    validation = {"data.val.source": str(SURVEY), "evaluation.interval": STEPS}
    assert len(train(config, tmp_path, **options, **validation)["attention.filters"]) == 1
    assert evaluate(tmp_path / "model.safetensors", SURVEY).species["urchin"].ap50 > 90


def test_few_boxes_lower_the_learning_rate_in_proportion(config, tmp_path):
    level = {"lr_config.warmup": None, "lr_config.min_lr_ratio": 1, "log_config.interval": 1}
    train(config, tmp_path, **level, **{"data.train.dataset.shots": 1})
    steps = next(tmp_path.glob("*.log.json")).read_text().splitlines()[1:]
    assert [json.loads(line)["lr"] for line in steps] == [pytest.approx(0.0003 * 3 / 15)] * STEPS


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(config, tmp_path, monkeypatch):
    losses, factors = MarineFastDetector.episode_losses, iter([1.0] * 8 + [torch.nan] * 2)

    def spoiled(detector, episode):
        return {"loss": sum(losses(detector, episode).values()) * next(factors)}

    monkeypatch.setattr(MarineFastDetector, "episode_losses", spoiled)
    with pytest.raises(InputError, match=r"step 5.*not finite.*latest\.pth"):
        train(config, tmp_path)
    assert (tmp_path / "latest.pth").resolve().name == "iter_3.pth"
    assert all(t.isfinite().all() for t in read_checkpoint(tmp_path / "latest.pth").values())
    assert not (tmp_path / "model.safetensors").exists()


def test_two_processes_train_on_gloo(config, weights, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    done = subprocess.run(
        [ROOT / "tools/dist_train.sh", config, "2", "--work-dir", tmp_path],
        env={**os.environ, "PYTHON": sys.executable, "PORT": port, "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not same(read_model_file(tmp_path / "model.safetensors").tensors, weights)
    assert evaluate(tmp_path / "model.safetensors", SURVEY).overall.ap50 > 90


def test_the_dataset_feeds_mmfewshots_own_detector(tmp_path):
    one_animal_a_picture(tmp_path / "set")
    overrides = {f"{key}.num_support_shots": 1 for key in ("model.rpn_head", "model.roi_head")}
    overrides |= {f"data.{key}.source": str(tmp_path / "set") for key in ("train.dataset", "val")}
    overrides |= {
        "data.train.num_support_shots": 1,
        "data.train.dataset.shots": 1,
        "data.train.dataset.multi_pipelines.query.2.img_scale": (128, 128),
        "data.val.pipeline.1.img_scale": (128, 128),
        "model.train_cfg.rcnn.sampler.num": 4,
        "model.test_cfg.rpn.max_per_img": 1,
        "runner.max_iters": 1,
        "evaluation.interval": 1,
        "work_dir": str(tmp_path),
    }
    runs.train(runs.read_config(ROOT / "configs/baselines/attention_rpn.py", overrides))
    assert "rpn_head.rpn_conv.weight" in read_checkpoint(tmp_path / "latest.pth")
    logged = [json.loads(line) for line in next(tmp_path.glob("*.json")).read_text().splitlines()]
    assert "AP urchin" in logged[-1]


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("configs/[!_]*.py")) + sorted(ROOT.glob("configs/examples/*.py")),
    ids=lambda path: path.stem,
)
def test_every_config_builds(path):
    cfg = runs.read_config(path, {"model.pretrained": None})
    assert type(build_detector(cfg.model)).__name__ == cfg.model.type
