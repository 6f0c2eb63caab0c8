# Written by dsplit, which leaves an edited file alone. Checksum: 83f37a44462c2149
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["fold_0/train.jsonl"]}, {"split": "validation", "path": ["fold_0/valid.jsonl"]}]}
- {"config_name": "fold_0", "data_files": [{"split": "train", "path": ["fold_0/train.jsonl"]}, {"split": "validation", "path": ["fold_0/valid.jsonl"]}]}
- {"config_name": "fold_1", "data_files": [{"split": "train", "path": ["fold_1/train.jsonl"]}, {"split": "validation", "path": ["fold_1/valid.jsonl"]}]}
