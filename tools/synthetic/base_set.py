"""Compose the synthetic scenes on which the `fast` heads are base-trained.

A scene is a collage of real pictures with their boxes, or one real or synthetic backdrop with
crowds of cut-outs pasted in. Most are then seen through synthetic water.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from creatures import draw_creature, noise
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from pycocotools.coco import COCO
from tqdm.contrib.concurrent import process_map

from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import find_files, read_picture
from mmfs_marine.structures import LabelledSet

SIDE = 448
SYNTHETIC_SPECIES = 60
Maker = Callable[[np.random.Generator], Image.Image]


@dataclass
class Scene:
    """Pixels, and for each object its species and the part of it that is still in view."""

    picture: Image.Image = field(default_factory=lambda: Image.new("RGB", (SIDE, SIDE)))
    objects: list[tuple[str, np.ndarray, float]] = field(default_factory=list)

    def show(
        self,
        source: LabelledSet,
        cell: tuple[int, int, int, int],
        zoom: float,
        rng: np.random.Generator,
    ) -> None:
        """Fill a cell with a random window on a random picture."""
        chosen = source.pictures[rng.integers(len(source.pictures))]
        cell_size, size = np.subtract(cell[2:], cell[:2]), np.array([chosen.width, chosen.height])
        scale = (cell_size / size).max() * zoom * 1.001
        corner = rng.random(2) * (size - cell_size / scale)
        window = (*corner, *(corner + cell_size / scale))
        pixels = Image.fromarray(read_picture(chosen.path)).resize(tuple(cell_size), box=window)
        self.picture.paste(pixels, cell[:2])
        for box, label in zip(chosen.boxes_xyxy, chosen.labels, strict=True):
            moved = (box.reshape(2, 2) - corner) * scale + cell[:2]
            (x1, y1), (x2, y2) = moved.clip(cell[:2], cell[2:]).round().astype(int)
            mask = np.zeros((SIDE, SIDE), bool)
            mask[y1:y2, x1:x2] = True
            self.objects.append((source.species[label], mask, (moved[1] - moved[0]).prod()))

    def paste(
        self, species: str, cut_out: Image.Image, centre: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Lay a cut-out over what is there, with a soft edge and at times a shadow."""
        layer = Image.new("RGBA", (SIDE, SIDE))
        layer.paste(cut_out, tuple((centre - np.array(cut_out.size) / 2).astype(int)))
        alpha = layer.getchannel("A")
        mask = np.array(alpha) > 127
        if rng.random() < 0.3:
            shift = tuple(rng.normal((0, 0.12), 0.08) * min(cut_out.size))
            shadow = alpha.rotate(0, translate=shift).filter(ImageFilter.GaussianBlur(3))
            self.picture.paste(0, mask=shadow.point(lambda value: value // 2))
        opacity = rng.choice([1, 1, rng.uniform(0.55, 1)])
        soft = (
            layer.convert("RGBa")
            .filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.9)))
            .convert("RGBA")
        )
        self.picture.paste(
            soft, mask=soft.getchannel("A").point(lambda value: int(value * opacity))
        )
        for _, earlier, _ in self.objects:
            earlier &= ~mask
        self.objects.append((species, mask, int((np.array(cut_out.getchannel("A")) > 127).sum())))


def collage(sources: list[LabelledSet], rng: np.random.Generator) -> Scene:
    """Real pictures side by side, so that their animals come at many sizes."""
    scene = Scene()
    source = sources[int(rng.random() < 0.55)]
    rows = int(rng.choice([1, 1, 1, 2] if source is sources[1] else [1, 2, 2, 3, 3, 4]))
    for top, bottom in _spans(rows, rng):
        for left, right in _spans(max(rows - int(rng.integers(2)), 1), rng):
            zoom = rng.uniform(1, 1.8) if rows == 1 else 1
            scene.show(source, (left, top, right, bottom), zoom, rng)
    return scene


def _spans(count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    cuts = np.r_[0, rng.uniform(0.7, 1.3, count).cumsum()]
    cuts = (cuts / cuts[-1] * SIDE).round().astype(int).tolist()
    return list(pairwise(cuts))


def crowd(
    sources: list[LabelledSet], pools: list[dict[str, list[Maker]]], rng: np.random.Generator
) -> Scene:
    """Groups of two to four species over one backdrop."""
    scene = Scene()
    if rng.random() < 0.2:
        ground = sum(
            rng.uniform(2, 14) * noise(rng, grain, (SIDE, SIDE, 1)) for grain in (1, 3, 9, 27)
        )
        scene.picture = Image.fromarray(
            (ground + rng.uniform(70, 170) + rng.normal(0, 12, 3)).clip(0, 255).astype(np.uint8)
        )
    else:
        source = sources[int(rng.random() < 0.25)]
        scene.show(source, (0, 0, SIDE, SIDE), rng.uniform(1, 1.4), rng)
    for _ in range(rng.integers(2, 5)):
        pool = pools[rng.choice(3, p=[0.35, 0.35, 0.3])]
        species = rng.choice(sorted(pool))
        makers = rng.choice(np.array(pool[species]), rng.integers(1, 5))
        typical = np.exp(rng.uniform(np.log(24), np.log(140)))
        heading, centre = rng.normal(0, 40), rng.uniform(0.1, 0.9, 2) * SIDE
        spread = typical * rng.choice([0.8, 1.3, 3])
        for _ in range(rng.integers(1, 3 + int(380 / typical))):
            cut_out = rng.choice(makers)(rng)
            scale = typical * np.exp(rng.normal(0, 0.3)) / max(cut_out.size)
            size = np.maximum(np.array(cut_out.size) * scale * rng.uniform(0.8, 1.2, 2), 4)
            cut_out = cut_out.resize(tuple(size.astype(int)))
            cut_out = ImageOps.mirror(cut_out) if rng.random() < 0.3 else cut_out
            cut_out = cut_out.rotate(rng.normal(heading, 25), Image.Resampling.BICUBIC, expand=True)
            cut_out = ImageEnhance.Brightness(cut_out).enhance(rng.uniform(0.6, 1.15))
            scene.paste(species, cut_out, rng.normal(centre, spread) % SIDE, rng)
    return scene


def mostly_background(source: LabelledSet) -> LabelledSet:
    """The pictures whose boxes cover less than a quarter."""
    roomy = [
        p
        for p in source.pictures
        if (p.boxes_xyxy[:, 2:] - p.boxes_xyxy[:, :2]).prod(1).sum() < p.width * p.height / 4
    ]
    return LabelledSet(source.species, tuple(roomy))


def under_water(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Add blur, a colour cast, haze that thickens upwards, and sensor noise."""
    pixels = np.array(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))), float)
    water = rng.uniform((0, 70, 50), (90, 200, 200))
    clarity = np.linspace(rng.uniform(0.25, 0.9), rng.uniform(0.55, 1), SIDE)[:, None, None]
    cast = (water / water.max()) ** rng.uniform(0, 0.7)
    pixels = pixels * cast * clarity + water * (1 - clarity)
    pixels += rng.normal(0, rng.uniform(0, 3), pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def coco_cut_outs(annotations: Path, images: Path) -> dict[str, list[Maker]]:
    """COCO's larger objects that are in one piece, by their masks."""
    coco, pool = COCO(str(annotations)), defaultdict(list)
    for ann in coco.anns.values():
        if ann["iscrowd"] or len(ann["segmentation"]) > 1 or not 1200 < ann["area"] < 60000:
            continue
        pixels = read_picture(images / coco.imgs[ann["image_id"]]["file_name"])
        whole = Image.fromarray(np.dstack([pixels, coco.annToMask(ann) * 255]))
        pool[coco.cats[ann["category_id"]]["name"]].append(_always(whole.crop(whole.getbbox())))
    return pool


def _always(cut_out: Image.Image) -> Maker:
    return partial(_first, cut_out)


def _first(cut_out: Image.Image, _: np.random.Generator) -> Image.Image:
    return cut_out


def write_scene(
    sources: list[LabelledSet], pools: list[dict[str, list[Maker]]], out: Path, index: int
) -> list[tuple[str, list[int], bool]]:
    """Return each object's species, its COCO box, and whether it is too hard to learn from."""
    rng = np.random.default_rng(index)
    if rng.random() < 0.45:
        scene = collage(sources, rng)
    else:
        scene = crowd([mostly_background(source) for source in sources], pools, rng)
    picture = under_water(scene.picture, rng) if rng.random() < 0.6 else scene.picture
    picture.save(out / f"{index:05}.jpg", quality=int(rng.integers(60, 95)))
    objects = []
    for species, mask, full_area in scene.objects:
        if extent := Image.fromarray(mask).getbbox():
            width, height = extent[2] - extent[0], extent[3] - extent[1]
            too_hard = mask.sum() < 0.35 * full_area or not 120 <= width * height <= 0.8 * SIDE**2
            objects.append((species, [*extent[:2], width, height], bool(too_hard)))
    return objects


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--coco", type=Path, nargs=2, required=True, metavar=("JSON", "PICTURES"))
    add(
        "--fish",
        type=Path,
        nargs=2,
        metavar=("TRAIN", "CUT_OUTS"),
        help="the Fish set's train folder, and what cut_out.py made of it; else COCO stands in",
    )
    add("--out", type=Path, required=True)
    add("--scenes", type=int, default=3000)
    args = parser.parse_args()
    synthetic: dict[str, list[Maker]] = {
        f"synthetic {seed}": [partial(draw_creature, seed)] for seed in range(SYNTHETIC_SPECIES)
    }
    sources = [read_labels(*args.coco)] * 2
    pools = [*[coco_cut_outs(*args.coco)] * 2, synthetic]
    if args.fish:
        sources[0], pools[0] = read_labels(args.fish[0]), defaultdict(list)
        for path in find_files(args.fish[1], {".png"}):
            pools[0][path.parent.name].append(_always(Image.open(path).copy()))

    args.out.mkdir(parents=True, exist_ok=True)
    write = partial(write_scene, sources, pools, args.out)
    scenes = process_map(write, range(args.scenes), chunksize=50)
    usable = sorted({species for scene in scenes for species, _, hard in scene if not hard})
    annotations = [
        {"image_id": index, "category_id": usable.index(name), "bbox": box, "iscrowd": int(hard)}
        for index, scene in enumerate(scenes)
        for name, box, hard in scene
        if name in usable
    ]
    labels = {
        "info": {"description": "Synthetic scenes; fish masks are model-labelled"},
        "images": [
            {"id": index, "file_name": f"{index:05}.jpg", "width": SIDE, "height": SIDE}
            for index in range(args.scenes)
        ],
        "annotations": [{"id": id_, **ann} for id_, ann in enumerate(annotations, 1)],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(usable)],
    }
    (args.out / "annotations.json").write_text(json.dumps(labels), encoding="utf-8")


if __name__ == "__main__":
    main()
