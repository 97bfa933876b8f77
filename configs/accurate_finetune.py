_base_ = "fast_finetune.py"

model = dict(
    type="MarineAccurateDetector",
    outliner=dict(
        name="facebook/sam-vit-base",
        revision="70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
        side=512,
    ),
    test_cfg=dict(looks=[(1728, False), (1728, True), (768, False), (3888, False)]),
)
