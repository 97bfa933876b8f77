"""Train a detector from a config. See docs/training.md."""

from mmfs_marine.cli.runner import train_main

if __name__ == "__main__":
    raise SystemExit(train_main())
