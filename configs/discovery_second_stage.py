# A class-agnostic detector from random heads, on the boxes of `mmfs-marine discover`.
# Set data.train.dataset.images to the pictures' folder.
_base_ = ["_base_/runtime.py", "_base_/data.py", "_base_/fast.py"]

model = dict(backbone=dict(tokens=768), train_cfg=dict(flips=(0.5, 0)), test_cfg=dict(proposals=20))
data = dict(
    train=dict(ways=1, shots=None, dataset=dict(source="work_dirs/discovered/discovered.json"))
)
optimizer = dict(type="AdamW", lr=0.001, betas=(0.9, 0.98), weight_decay=0.05)
runner = dict(type="IterBasedRunner", max_iters=2500)
