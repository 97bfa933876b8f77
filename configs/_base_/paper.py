_base_ = "data.py"

_assigner = dict(type="MaxIoUAssigner", ignore_iof_thr=0.5)
_sampler = dict(type="RandomSampler", pos_fraction=0.5)
model = dict(
    type="MarinePaperDetector",
    backbone=dict(name="resnet50.a1_in1k", revision="767268603ca0cb0bfe326fa87277f19c419566ef"),
    support_side=320,
    rpn_head=dict(type="MarineAttentionRPNHead", channels=1024),
    roi_head=dict(
        type="MarineMultiRelationHead",
        channels=2048,
        global_relation=True,
        local_relation=True,
        patch_relation=True,
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(**_assigner, pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
            sampler=dict(**_sampler, num=256, add_gt_as_proposals=False),
            candidates=12000,
            proposals=2000,
        ),
        rcnn=dict(
            assigner=dict(**_assigner, pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False),
            sampler=dict(**_sampler, num=128, add_gt_as_proposals=True),
            ratio=(1, 2, 1, 0),  # (1, 2, 1) is MMFewShot's sampling
        ),
    ),
    test_cfg=dict(
        long_side=1000,
        short_side=600,
        candidates=6000,
        proposals=100,
        min_score=0.05,
        reduced_precision=False,
    ),
)
query_pipeline = [
    dict(type="LoadMarinePicture"),
    dict(type="LoadAnnotations"),
    dict(type="Resize", img_scale=[(1000, 440), (1000, 600)], multiscale_mode="range"),
    dict(type="RandomFlip", flip_ratio=0.5),
]
data = dict(train=dict(ways=2, shots=10, dataset=dict(pipeline=query_pipeline)))
optimizer = dict(
    type="SGD",
    lr=0.001,
    momentum=0.9,
    weight_decay=0.0001,
    paramwise_cfg=dict(custom_keys={"roi_head.bbox_head": dict(lr_mult=2.0)}),
)
