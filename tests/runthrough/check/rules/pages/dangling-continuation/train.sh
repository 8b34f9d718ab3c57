acme-train \
  --epochs 2 \
  --seed 1
