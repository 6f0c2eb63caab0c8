# Written by dsplit, which leaves an edited file alone. Checksum: 8d55b472c2cf459f
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.csv"]}, {"split": "test", "path": ["test.csv"]}], "sep": ",", "index_col": false}
