"""Install MMFewShot into this environment. Only training needs it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    from mmfs_marine.host_install import install_host

    install_host()
    print("MMFewShot is installed.")
