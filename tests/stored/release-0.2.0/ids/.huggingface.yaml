# Written by dsplit, which leaves an edited file alone. Checksum: a6552a938c7c72e1
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.csv"]}, {"split": "validation", "path": ["valid.csv"]}, {"split": "test", "path": ["test.csv"]}], "sep": ",", "index_col": false}
