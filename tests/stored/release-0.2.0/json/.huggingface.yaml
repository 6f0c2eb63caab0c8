# Written by dsplit, which leaves an edited file alone. Checksum: c0dd552c229667b8
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.json"]}, {"split": "test", "path": ["test.json"]}]}
