# Written by dsplit, which leaves an edited file alone. Checksum: 7e4af065b6e65035
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["fold_0/train.csv"]}, {"split": "validation", "path": ["fold_0/valid.csv"]}], "sep": ",", "index_col": false}
- {"config_name": "fold_0", "data_files": [{"split": "train", "path": ["fold_0/train.csv"]}, {"split": "validation", "path": ["fold_0/valid.csv"]}], "sep": ",", "index_col": false}
- {"config_name": "fold_1", "data_files": [{"split": "train", "path": ["fold_1/train.csv"]}, {"split": "validation", "path": ["fold_1/valid.csv"]}], "sep": ",", "index_col": false}
