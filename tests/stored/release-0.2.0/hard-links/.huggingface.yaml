# Written by dsplit, which leaves an edited file alone. Checksum: 11c084cdfebd52c2
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train/**"]}, {"split": "test", "path": ["test/**"]}]}
