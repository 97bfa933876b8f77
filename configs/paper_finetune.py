# Set load_from to a checkpoint of paper_base.py or of MMFewShot's Attention-RPN.
_base_ = ["_base_/runtime.py", "_base_/paper.py"]

model = dict(frozen_parameters=["backbone"])
load_from = "work_dirs/paper_base/latest.pth"
lr_config = dict(policy="step", step=[2000], warmup="linear", warmup_iters=200)
runner = dict(type="IterBasedRunner", max_iters=3000)
