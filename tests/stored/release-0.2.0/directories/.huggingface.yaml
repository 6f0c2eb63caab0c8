# Written by dsplit, which leaves an edited file alone. Checksum: 2ca7f9b05ccdc9dd
configs:
- {"config_name": "default", "data_files": [{"split": "train", "path": ["train/images/**"]}, {"split": "test", "path": ["test/images/**"]}]}
