# MMFewShot's own Attention-RPN on the marine dataset class: the reference for the `paper` preset,
# and the peer in benchmarks/speed.py. Set load_from to one of its base checkpoints.
_base_ = "../_base_/runtime.py"

_episode = dict(num_support_ways=2, num_support_shots=9)
_resnet = dict(depth=50, style="caffe", norm_cfg=dict(type="BN", requires_grad=False))
_pooling = dict(
    type="SingleRoIExtractor",
    roi_layer=dict(type="RoIAlign", output_size=14),
    out_channels=1024,
    featmap_strides=[16],
)
_correlation = dict(type="DepthWiseCorrelationAggregator", in_channels=1024, with_fc=False)
_match = dict(type="MaxIoUAssigner")
_draw = dict(type="RandomSampler", pos_fraction=0.5)
_propose = dict(nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0)
model = dict(
    type="AttentionRPNDetector",
    frozen_parameters=["backbone"],
    backbone=dict(
        type="ResNet",
        **_resnet,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(2,),
    ),
    rpn_head=dict(
        type="AttentionRPNHead",
        **_episode,
        in_channels=1024,
        feat_channels=1024,
        roi_extractor=_pooling,
        aggregation_layer=dict(type="AggregationLayer", aggregator_cfgs=[_correlation]),
        anchor_generator=dict(
            type="AnchorGenerator",
            scales=[2, 4, 8, 16, 32],
            ratios=[0.5, 1, 2],
            strides=[16],
            scale_major=False,
        ),
        loss_bbox=dict(type="L1Loss"),
    ),
    roi_head=dict(
        type="MultiRelationRoIHead",
        **_episode,
        shared_head=dict(type="ResLayer", **_resnet),
        bbox_roi_extractor=_pooling,
        bbox_head=dict(
            type="MultiRelationBBoxHead",
            in_channels=2048,
            with_avg_pool=True,
            num_classes=1,
            reg_class_agnostic=True,
            init_cfg=dict(type="Normal", layer=["Conv2d", "Linear"], std=0.01),
            loss_bbox=dict(type="L1Loss"),
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(**_match, pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
            sampler=dict(**_draw, num=256, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(**_propose, nms_pre=12000, max_per_img=2000),
        rcnn=dict(
            assigner=dict(**_match, pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False),
            sampler=dict(**_draw, num=128),
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(**_propose, nms_pre=6000, max_per_img=100),
        rcnn=dict(score_thr=0.05, nms=dict(type="nms", iou_threshold=0.5), max_per_img=100),
    ),
)

_load = [dict(type="LoadMarinePicture"), dict(type="LoadAnnotations")]
_centre = dict(type="Normalize", mean=[103.53, 116.28, 123.675], std=[1, 1, 1], to_rgb=False)
_pack = [
    dict(type="RandomFlip", flip_ratio=0.0),
    _centre,
    dict(type="DefaultFormatBundle"),
    dict(type="Collect", keys=["img", "gt_bboxes", "gt_labels"]),
]
_query = [*_load, dict(type="Resize", img_scale=(1000, 600)), *_pack]
_support = [*_load, dict(type="CropResizeInstance", target_size=(320, 320)), *_pack]
_test_steps = [
    dict(type="Resize"),
    _centre,
    dict(type="ImageToTensor", keys=["img"]),
    dict(type="Collect", keys=["img"]),
]
_test = [_load[0], dict(type="MultiScaleFlipAug", img_scale=(1000, 600), transforms=_test_steps)]
data = dict(
    samples_per_gpu=1,
    workers_per_gpu=0,
    train=dict(
        type="QueryAwareDataset",
        **_episode,
        dataset=dict(type="MarineDataset", multi_pipelines=dict(query=_query, support=_support)),
    ),
    val=dict(type="MarineDataset", pipeline=_test),
    model_init=dict(
        type="MarineDataset",
        copy_from_train_dataset=True,
        ann_cfg=None,
        instance_wise=True,
        pipeline=_support,
        workers_per_gpu=0,
    ),
)

custom_hooks = []
checkpoint_config = dict(type="CheckpointHook")
optimizer = dict(type="SGD", lr=0.001, momentum=0.9, weight_decay=0.0001)
lr_config = dict(policy="step", step=[2000], warmup="linear", warmup_iters=200)
runner = dict(type="IterBasedRunner", max_iters=3000)
