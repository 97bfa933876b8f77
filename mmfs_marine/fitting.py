"""From supports to a model file."""

import tempfile
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from mmengine import Config
from safetensors.torch import load_file
from tqdm import tqdm

from mmfs_marine.detector import best_device
from mmfs_marine.discovery.chosen import write_chosen_boxes
from mmfs_marine.io.checkpoints import read_checkpoint
from mmfs_marine.io.model_file import ModelFile, read_model_file
from mmfs_marine.io.pictures import fingerprint, read_picture
from mmfs_marine.models.build import SHIPPED_WEIGHTS, build_network, for_detection
from mmfs_marine.models.network import Network
from mmfs_marine.structures import InputError, LabelledPicture, LabelledSet
from mmfs_marine.subsets import with_guesses
from mmfs_marine.supports import Sources, read_supports
from mmfs_marine.survey.sampling import as_empty, sample_frames

PRESETS = ("fast", "accurate", "paper")
GUESS_SCORES = (0.15, 0.45)
"""In unlabelled footage, the scores from which a detection is ignored and is taken as a box."""


def fit(
    supports: Sources,
    out: Path | str,
    *,
    images: Path | str | None = None,
    preset: str = "fast",
    steps: int | None = None,
    seed: int = 0,
    base: Path | None = None,
    background: Path | None = None,
    unlabelled: Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> tuple[str, ...]:
    """Write a model file and return its species.

    Args:
        steps: Of fine-tuning in MMFewShot's runner, by default the preset's. 0 needs no host.
        base: A base-trained checkpoint to start from, which `paper` needs.
        background: A folder of pictures or video that show none of the species.
        unlabelled: A folder of the site's footage, in which the model finds more supports.
        options: Changes to the preset's config, with dotted keys.
    """
    out = Path(out)
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if min(steps or 0, seed) < 0:
        raise InputError("The steps and the seed must be 0 or more.")
    _check_destination(out)
    config = Path(str(files("mmfs_marine.configs") / f"{preset}_finetune.py"))
    cfg = Config.fromfile(config, import_custom_modules=False)
    cfg.merge_from_dict(dict(options or {}))
    model = cfg.to_dict()["model"]
    if not (base or model.get("base_weights")):
        raise InputError(
            f"The {preset} preset ships no weights. Pass --base with an Attention-RPN checkpoint "
            f"from MMFewShot, or one trained by configs/{preset}_base.py."
        )
    labelled, network = read_supports(supports, images), build_network(model).eval()
    weights = read_checkpoint(base) if base else load_file(SHIPPED_WEIGHTS / model["base_weights"])
    network.start_from(weights, base)
    network.to(best_device())

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if background:
            frames = map(as_empty, sample_frames(background, Path(scratch, "background")))
            labelled = LabelledSet(labelled.species, (*labelled.pictures, *frames))
        if unlabelled:
            footage = sample_frames(unlabelled, Path(scratch, "unlabelled"))
            labelled = _with_model_labels(network, labelled, footage)
        if steps == 0:
            network.learn_supports(labelled)
            network.calibrate(labelled)
            marks = tuple(fingerprint(picture.path) for picture in labelled.pictures)
            fitted = ModelFile(labelled.species, for_detection(model), marks, network.state_dict())
        else:
            overrides = {
                **(options or {}),
                "data.train.dataset.source": labelled,
                "load_from": base and str(base),
                "runner.max_iters": steps or cfg.runner.max_iters,
                "seed": seed,
                "work_dir": scratch,
            }
            fitted = _train(config, overrides)
    fitted.write(out)
    write_chosen_boxes(labelled, out)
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


def _with_model_labels(
    network: Network, supports: LabelledSet, footage: Iterable[LabelledPicture]
) -> LabelledSet:
    """Add the frames in which the supports' model is sure of an animal."""
    network.learn_supports(supports)
    known, added = {fingerprint(picture.path) for picture in supports.pictures}, []
    for frame in tqdm(footage, "Looking at the footage", unit="frame", disable=None, leave=False):
        if fingerprint(frame.path) not in known:
            found = network.detect(read_picture(frame.path))
            added.append(with_guesses(frame, found, *GUESS_SCORES))
    return LabelledSet(supports.species, (*supports.pictures, *(p for p in added if len(p.labels))))


def _train(config: Path, overrides: dict[str, Any]) -> ModelFile:
    from mmfs_marine.plugin.hooks import MODEL_FILE
    from mmfs_marine.plugin.runs import read_config, train

    cfg = read_config(config, overrides)
    cfg.log_level = "ERROR"
    cfg.checkpoint_config.update(interval=-1, save_last=False)
    cfg.custom_hooks.append({"type": "ProgressHook"})
    train(cfg, validate=False)
    return read_model_file(Path(cfg.work_dir, MODEL_FILE))
