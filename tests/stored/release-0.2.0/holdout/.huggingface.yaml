# Written by dsplit, which leaves an edited file alone. Checksum: b3fad1d0eef04409
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.csv"]}, {"split": "test", "path": ["test.csv"]}], "sep": ",", "index_col": false}
- {"config_name": "default_with_1", "data_files": [{"split": "train", "path": ["train.weights.csv"]}, {"split": "test", "path": ["test.weights.csv"]}], "sep": ",", "index_col": false}
