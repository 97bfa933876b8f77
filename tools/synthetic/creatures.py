"""Synthetic creatures: a seed gives a species' body plan and skin, and each draw an individual."""

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt, gaussian_filter

SIZE = 128
_Y, _X = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]


def noise(rng: np.random.Generator, grain: float, shape: tuple[int, ...]) -> np.ndarray:
    """Smooth noise of unit deviation whose blobs are about `grain` pixels wide."""
    field = gaussian_filter(rng.standard_normal(shape), grain, mode="wrap", axes=(0, 1))
    return (field - field.mean()) / field.std()


def draw_creature(species_seed: int, rng: np.random.Generator) -> Image.Image:
    """Return one individual of a synthetic species, as RGBA."""
    genes = np.random.default_rng(species_seed)
    plan = genes.choice(["blob", "arms", "spines", "worm", "fan"])
    slimness = genes.uniform(2.2, 4.5) if plan == "worm" else genes.uniform(1, 1.5)
    x, y = _X, (_Y + rng.normal(0, 0.25 if plan == "worm" else 0.08) * (_X**2 - 0.4)) * slimness
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    edge = 0.8 + sum(
        genes.normal(0, 0.12 / k) * np.cos(k * angle + rng.normal(k, 0.4)) for k in range(2, 6)
    )
    if plan == "arms":
        twist = rng.normal(0, 0.8) * radius
        edge *= (
            1
            - genes.uniform(0.5, 0.8)
            * np.abs(np.sin(genes.integers(3, 9) * angle / 2 + twist)) ** 0.6
        )
    elif plan == "spines":
        spines = rng.random(genes.integers(80, 260)) ** 2
        edge *= 1 - genes.uniform(0.2, 0.5) * (
            1 - np.interp(angle, np.linspace(-np.pi, np.pi, len(spines)), spines)
        )
    elif plan == "fan":
        edge *= 0.75 + 0.25 * np.cos(angle)
    mask = radius < edge

    stripes = np.sin(
        genes.uniform(6, 24) * (angle if plan == "fan" else x) + noise(rng, 8, mask.shape)
    )
    skin = (
        genes.choice([0, 1.5]) * stripes
        + genes.uniform(0, 4) * noise(rng, genes.uniform(1, 6), mask.shape)
        - genes.uniform(0, 3)
    )
    mix = 1 / (1 + np.exp(-skin[..., None]))
    colours = (
        genes.uniform(0.05, 1, (2, 1)) * genes.uniform(0.5, 1, (2, 3)) * genes.uniform(60, 280)
    )
    relief = gaussian_filter(np.sqrt(distance_transform_edt(mask)), 2) + 0.15 * noise(
        rng, 1.5, mask.shape
    )
    light = 1 + 1.5 * np.gradient(relief)[0][..., None]
    rgb = (colours[0] * (1 - mix) + colours[1] * mix) * light
    creature = Image.fromarray(np.dstack([rgb, mask * 255]).clip(0, 255).astype(np.uint8))
    return creature.crop(creature.getbbox())
