# The paper's schedule, for 8 pictures a step. Set data.train.dataset.source to your base species.
_base_ = ["_base_/runtime.py", "_base_/paper.py"]

model = dict(pretrained=True)
optimizer = dict(lr=0.004)
lr_config = dict(policy="step", step=[112000], warmup="linear", warmup_iters=1000)
runner = dict(type="IterBasedRunner", max_iters=120000)
checkpoint_config = dict(interval=20000)
evaluation = dict(interval=20000)
