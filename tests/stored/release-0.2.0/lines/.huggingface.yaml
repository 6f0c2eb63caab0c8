# Written by dsplit, which leaves an edited file alone. Checksum: 579cf73b675af144
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.csv"]}, {"split": "test", "path": ["test.csv"]}]}
