"""Cut boxed animals out of their pictures with SAM-B, for pasting into base-training scenes.

Writes one RGBA picture for each animal into a folder for its species. The masks are
model-labelled.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_iou
from tqdm import trange
from transformers import SamModel, SamProcessor

from mmfs_marine.io.labels import read_labels
from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.precision import reduced_precision
from mmfs_marine.structures import LabelledSet

SAM = "facebook/sam-vit-base"
# SAM costs the same for any picture, so each pass outlines a sheet of 4 x 4 animals.
SHEET, CELL = 1024, 256
PER_ROW = SHEET // CELL


def whole_animals(dataset: LabelledSet) -> list[tuple[str, Image.Image, np.ndarray]]:
    """Return species, crop and box for each picture's largest animal, if it is in full view."""
    animals = []
    for picture in dataset.pictures:
        if not len(picture.labels):
            continue
        sizes = picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]
        largest = sizes.prod(1).argmax()
        box, limits = picture.boxes_xyxy[largest], np.array([picture.width, picture.height])
        if sizes[largest].max() < 70 or box[:2].min() < 2 or (limits - box[2:]).min() < 2:
            continue
        margin = 0.15 * sizes[largest].max()
        window = np.r_[np.maximum(box[:2] - margin, 0), np.minimum(box[2:] + margin, limits)]
        scale = CELL / (window[2:] - window[:2]).max()
        size = ((window[2:] - window[:2]) * scale).astype(int)
        crop = Image.fromarray(read_picture(picture.path)).resize(tuple(size), box=tuple(window))
        species = dataset.species[picture.labels[largest]]
        animals.append((species, crop, (box - np.tile(window[:2], 2)) * scale))
    return animals


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    animals = whole_animals(read_labels(args.dataset))
    model, processor = SamModel.from_pretrained(SAM), SamProcessor.from_pretrained(SAM)
    for start in trange(0, len(animals), PER_ROW**2):
        batch = animals[start : start + PER_ROW**2]
        corners = [(i % PER_ROW * CELL, i // PER_ROW * CELL) for i in range(len(batch))]
        sheet, boxes = Image.new("RGB", (SHEET, SHEET)), []
        for (_, crop, box), corner in zip(batch, corners, strict=True):
            sheet.paste(crop, corner)
            boxes.append((box + corner * 2).tolist())
        inputs = processor(sheet, input_boxes=[boxes], return_tensors="pt")
        with reduced_precision(model.device):
            embeddings = model.get_image_embeddings(inputs.pop("pixel_values")).float()
        logits = model(**inputs, image_embeddings=embeddings, multimask_output=False).pred_masks[0]
        masks = torch.nn.functional.interpolate(logits, SHEET, mode="bilinear")[:, 0] > 0
        for index, (mask, box, (species, _, _)) in enumerate(zip(masks, boxes, batch, strict=True)):
            alpha = Image.fromarray(mask.numpy()).convert("L")
            extent = alpha.getbbox()
            if extent and box_iou(torch.tensor([extent]), torch.tensor([box])) > 0.8:
                (args.out / species).mkdir(parents=True, exist_ok=True)
                cut_out = Image.merge("RGBA", [*sheet.split(), alpha]).crop(extent)
                cut_out.save(args.out / species / f"{start + index:04}.png")


if __name__ == "__main__":
    main()
