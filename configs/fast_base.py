# Trains the shipped heads on the scenes of tools/synthetic/base_set.py; see docs/model_card.md.
_base_ = ["_base_/runtime.py", "_base_/data.py", "_base_/fast.py"]

model = dict(
    backbone=dict(tokens=1024),
    train_cfg=dict(query_background=(0.01, 1)),
    cache_megabytes=10000,
    frozen_parameters=["appearance"],
)
data = dict(
    train=dict(
        ways=2, shots=(1, 12), others_present=0.75, dataset=dict(source="work_dirs/base_set")
    )
)
optimizer = dict(type="AdamW", lr=0.002, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
lr_config = dict(warmup_iters=100)
runner = dict(type="IterBasedRunner", max_iters=7500)
