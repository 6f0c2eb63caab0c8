# Written by dsplit, which leaves an edited file alone. Checksum: 746024bef8d4ed77
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["fold_0/train/part-1-00000.csv"]}, {"split": "validation", "path": ["fold_0/valid/part-00000.csv"]}], "sep": ",", "index_col": false}
- {"config_name": "fold_0", "data_files": [{"split": "train", "path": ["fold_0/train/part-1-00000.csv"]}, {"split": "validation", "path": ["fold_0/valid/part-00000.csv"]}], "sep": ",", "index_col": false}
- {"config_name": "fold_1", "data_files": [{"split": "train", "path": ["fold_1/train/part-0-00000.csv"]}, {"split": "validation", "path": ["fold_1/valid/part-00000.csv"]}], "sep": ",", "index_col": false}
