# Written by dsplit, which leaves an edited file alone. Checksum: d4648d330b1e63d1
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train.parquet"]}, {"split": "test", "path": ["test.parquet"]}]}
- {"config_name": "fold_0", "data_files": [{"split": "train", "path": ["fold_0/train.parquet"]}, {"split": "validation", "path": ["fold_0/valid.parquet"]}]}
- {"config_name": "fold_1", "data_files": [{"split": "train", "path": ["fold_1/train.parquet"]}, {"split": "validation", "path": ["fold_1/valid.parquet"]}]}
