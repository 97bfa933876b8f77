"""The command lines of `tools/train.py` and `tools/test.py`, with MMFewShot's flags."""

import argparse
import json
from pathlib import Path

from mmengine.config import DictAction

from mmfs_marine.cli.main import run_command


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("config", type=Path)
    add("--cfg-options", nargs="+", action=DictAction, default={}, metavar="KEY=VALUE")
    add("--launcher", choices=["none", "pytorch", "slurm"], default="none")
    add("--allow-overlap", action="store_true", help="score pictures that are also supports")
    add("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)
    return parser


def train_main() -> int:
    """Run `tools/train.py`."""
    parser = _parser("Train a few-shot detector in MMFewShot's runner.")
    add = parser.add_argument
    add("--work-dir", help="for logs and checkpoints (default: work_dirs/<config name>)")
    add("--resume-from", help="a checkpoint of an interrupted run")
    add("--no-validate", action="store_true", help="do not score data.val while training")
    add("--seed", type=int)
    add("--deterministic", action="store_true", help="use cuDNN's deterministic algorithms")
    return run_command(_train, parser.parse_args())


def _train(args: argparse.Namespace) -> None:
    from mmfs_marine.plugin.runs import read_config, train

    flags = {
        key: getattr(args, key) for key in ("work_dir", "resume_from", "seed", "allow_overlap")
    }
    cfg = read_config(args.config, args.cfg_options)
    cfg.merge_from_dict(
        {key: value for key, value in flags.items() if value is not None and value is not False}
    )
    cfg.setdefault("work_dir", f"work_dirs/{args.config.stem}")
    train(
        cfg, validate=not args.no_validate, deterministic=args.deterministic, launcher=args.launcher
    )


def test_main() -> int:
    """Run `tools/test.py`."""
    parser = _parser("Test a checkpoint on the config's data.test.")
    add = parser.add_argument
    add("checkpoint", type=Path)
    add("--eval", nargs="+", default=[], metavar="METRIC", help="bbox, for COCO AP")
    add("--out", type=Path, metavar="FILE.pkl", help="save the detections")
    add("--show-dir", type=Path, help="save the pictures with their boxes")
    args = parser.parse_args()
    if not (args.eval or args.out or args.show_dir):
        parser.error("give at least one of --eval, --out and --show-dir")
    if args.out and args.out.suffix not in (".pkl", ".pickle"):
        parser.error("--out must end in .pkl")
    return run_command(_test, args)


def _test(args: argparse.Namespace) -> None:
    from mmfs_marine.plugin.runs import read_config, test

    cfg = read_config(args.config, {"allow_overlap": args.allow_overlap, **args.cfg_options})
    figures = test(
        cfg,
        args.checkpoint,
        metrics=args.eval,
        out=args.out,
        show_dir=args.show_dir,
        launcher=args.launcher,
    )
    if figures:
        print(f"\n{json.dumps(figures)}")
