custom_imports = dict(imports=["mmfs_marine.plugin"])
custom_hooks = [dict(type="MarineSupportHook")]
checkpoint_config = dict(type="MarineCheckpointHook", interval=1000, max_keep_ckpts=2)
optimizer_config = dict(type="FiniteOptimizerHook", grad_clip=dict(max_norm=5))
log_config = dict(interval=50, hooks=[dict(type="TextLoggerHook")])
# data.val, if it has a source, is scored at this interval.
evaluation = dict(interval=1000, metric="bbox")
dist_params = dict(backend="nccl")
log_level = "INFO"
load_from = None
resume_from = None
workflow = [("train", 1)]
use_infinite_sampler = True
seed = 0
