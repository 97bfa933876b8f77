"""Package description. `mmfs-marine install-host` adds the `host` extra, which training needs."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="mmfs-marine",
    version="0.1.0",
    description="Few-shot detection and counting of marine animals, as an MMFewShot plugin",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    # We develop on 3.15. MMFewShot installations with mmcv-full, which we plug into, need 3.10.
    python_requires=">=3.10",
    packages=[*find_packages(include=["mmfs_marine*"]), "mmfs_marine.configs"],
    package_dir={"mmfs_marine.configs": "configs"},
    package_data={
        "mmfs_marine": ["py.typed", "weights/*"],
        "mmfs_marine.configs": ["**/*.py"],
        "mmfs_marine.survey": ["pages/*"],
    },
    install_requires=[
        "av>=15.1",
        "defusedxml",
        "filelock>=3.13",
        "flask>=3.1",
        "huggingface_hub",
        "jinja2",
        "matplotlib",
        "mmengine>=0.10",
        "msgspec>=0.18",
        "numpy",
        "opencv-python",
        "packaging",
        "pillow>=11",
        "pycocotools",
        "pyyaml",
        "safetensors",
        "scipy",
        "supervision",
        "timm>=1.0",
        "torch",
        "torchvision",
        "tqdm",
        "trackers>=2.6,<3",
        "transformers>=5",
    ],
    extras_require={
        "host": ["mmcls==0.18.0", "mmcv==1.4.0", "mmdet==2.20.0", "mmfewshot==0.1.0"],
        "dev": [
            "build",
            "hypothesis",
            "import-linter",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["mmfs-marine = mmfs_marine.cli.main:main"]},
)
