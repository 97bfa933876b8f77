_test_pipeline = [dict(type="LoadMarinePicture"), dict(type="PackMarineQuery")]
data = dict(
    samples_per_gpu=2,
    workers_per_gpu=0,
    train=dict(type="MarineEpisodes", dataset=dict(type="MarineDataset")),
    val=dict(type="MarineDataset", pipeline=_test_pipeline, test_mode=True),
    test=dict(type="MarineDataset", pipeline=_test_pipeline, test_mode=True),
)
