gpus: 1
