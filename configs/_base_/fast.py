_features = dict(blocks=3, channels=384)
model = dict(
    type="MarineFastDetector",
    backbone=dict(
        name="vit_small_patch14_reg4_dinov2.lvd142m",
        revision="c04b5193082a8d5b0c4856c7937384a48136c5de",
        blocks=[5, 8, 11],
        tokens=1728,  # 672 x 504 pixels for a picture of 4:3
    ),
    attention=dict(channels=384, sharpness=2.0, ridge=2e-4),
    rpn_head=dict(type="MarineSimilarityRPNHead", **_features, width=64, attention=True),
    roi_head=dict(
        type="MarineSimilarityRelationHead",
        **_features,
        width=48,
        global_relation=True,
        local_relation=True,
        patch_relation=True,
    ),
    train_cfg=dict(
        ratio=(1, 2, 1, 0),
        regions=32,
        flips=(0.5, 0.3),  # the chances of left to right, and of upside down
        suspect_attention=0.4,
        suspect_scores=(0.2, 0.5),
    ),
    test_cfg=dict(proposals=100, refinements=2, penalties=dict(part=0.5, group=0.5, twin=0.8)),
)
lr_config = dict(policy="CosineAnnealing", min_lr_ratio=0.02, warmup="linear", warmup_iters=20)
