_base_ = ["_base_/runtime.py", "_base_/data.py", "_base_/fast.py"]

model = dict(base_weights="fast.safetensors")
data = dict(train=dict(ways=None, shots=None))
optimizer = dict(
    type="AdamW",
    lr=0.0003,
    betas=(0.9, 0.98),
    weight_decay=0.0,
    paramwise_cfg=dict(custom_keys={"appearance": dict(lr_mult=10)}),
)
# At the full rate, the heads learn a few boxes by heart and find less than before.
custom_hooks = [dict(type="MarineSupportHook"), dict(type="FewBoxesLrHook", boxes=15)]
runner = dict(type="IterBasedRunner", max_iters=200)
