#!/bin/sh
# Trains lms-fast on: for MINUTES as mixed_run.sh does, and for 20 more on VOC+ alone.
# Usage: sh long_run.sh VOC_PLUS COCO_PHOTOS OUT MINUTES [MODEL [SEED]]. To train on again, give another SEED.
set -e
recipes="$(dirname "$0")"
model="${5:-lms-fast}"
seed="${6:-6}"
sh "$recipes/mixed_run.sh" "$1" "$2" "$3/mixed" "$model" --minutes "$4" --seed "$seed"
# After an hour, that model alone validates below its start, and the mean of the two above it.
rm -f "$3/mixed/mean.keras"  # of an earlier call
lmsdet average "$model" "$3/mixed/best.keras" --out "$3/mixed/mean.keras"
# The photos are blurred and their labels incomplete, so the run ends on ground truth alone.
sh "$recipes/stage.sh" "$1" --out "$3" --model "$3/mixed/mean.keras" --learning-rate 2e-4 --backbone-rate 3e-5 \
    --minutes 20 --seed $((seed + 1))
