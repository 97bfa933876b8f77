"""From supports to a model file."""

import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from mmengine import Config
from safetensors.torch import load_file

from mmfs_marine.detector import best_device
from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.io.model_file import ModelFile, read_model_file
from mmfs_marine.io.pictures import fingerprint
from mmfs_marine.models.build import SHIPPED_WEIGHTS, build_network, for_detection
from mmfs_marine.structures import InputError
from mmfs_marine.supports import Sources, as_paths, read_supports

PRESETS = ("fast", "paper")


def fit(
    supports: Sources,
    out: Path | str,
    *,
    images: Path | None = None,
    preset: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    base: Path | None = None,
) -> tuple[str, ...]:
    """Write a model file and return its species.

    `steps` of fine-tuning, by default the preset's, run in MMFewShot's runner; 0 needs no host.
    `base` is a base-trained checkpoint to start from, which `paper` needs.
    """
    out = Path(out)
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose {' or '.join(PRESETS)}.")
    if min(steps or 0, seed) < 0:
        raise InputError("The steps and the seed must be 0 or more.")
    _check_destination(out)
    config = Path(str(files("mmfs_marine.configs") / f"{preset}_finetune.py"))
    model = Config.fromfile(config, import_custom_modules=False).to_dict()["model"]
    if not (base or model.get("base_weights")):
        raise InputError(
            f"The {preset} preset ships no weights. Pass --base with an Attention-RPN checkpoint "
            f"from MMFewShot, or one trained by configs/{preset}_base.py."
        )
    if steps == 0:
        fitted = _without_training(model, supports, images, base)
    else:
        if base:  # The runner would go on with random weights where a checkpoint does not fit.
            build_network(model).start_from(read_checkpoint(base), base)
        overrides = {
            "data.train.dataset.source": [str(path) for path in as_paths(supports)],
            "data.train.dataset.images": images and str(images),
            "load_from": base and str(base),
            "seed": seed,
        }
        fitted = _with_training(config, overrides | ({"runner.max_iters": steps} if steps else {}))
    fitted.write(out)
    return fitted.species


def _check_destination(out: Path) -> None:
    """Fail before the work, and never replace a file of another kind."""
    if out.exists():
        try:
            read_model_file(out)
        except InputError as error:
            raise InputError(
                f"{out} exists and is not a model file. Choose another name."
            ) from error
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out.parent).close()


def _without_training(
    model: dict[str, Any], sources: Sources, images: Path | None, base: Path | None
) -> ModelFile:
    supports, network = read_supports(sources, images), build_network(model).eval()
    weights = read_checkpoint(base) if base else load_file(SHIPPED_WEIGHTS / model["base_weights"])
    network.start_from(weights, base)
    network.to(best_device()).learn_supports(supports)
    network.calibrate(supports)
    fingerprints = tuple(fingerprint(picture.path) for picture in supports.pictures)
    return ModelFile(supports.species, for_detection(model), fingerprints, network.state_dict())


def _with_training(config: Path, overrides: dict[str, Any]) -> ModelFile:
    from mmfs_marine.plugin.hooks import MODEL_FILE
    from mmfs_marine.plugin.runs import read_config, train

    cfg = read_config(config, overrides)
    cfg.log_level = "ERROR"
    cfg.checkpoint_config.update(interval=-1, save_last=False)
    cfg.custom_hooks.append({"type": "ProgressHook"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cfg.work_dir:
        train(cfg, validate=False)
        return read_model_file(Path(cfg.work_dir, MODEL_FILE))
