#!/bin/sh
# Trains MODEL on, lms-fast by default: for MINUTES as mixed_run.sh does, and for 20 more on VOC+ alone.
# Usage: sh long_run.sh VOC_PLUS COCO_PHOTOS OUT MINUTES [MODEL [SEED [SIZE]]]. To train on again, give another SEED.
set -e
recipes="$(dirname "$0")"
model="${5:-lms-fast}"
seed="${6:-20}"
size="${7:-320}"
python "$recipes/drop_crowds.py" "$1"
# At mixed_run.sh's own, higher rates, a trained model ends further below its start on validation.
sh "$recipes/mixed_run.sh" "$1" "$2" "$3/mixed" "$model" --learning-rate 4e-4 --backbone-rate 8e-5 \
    --size "$size" --minutes "$4" --seed "$seed"
# The mean of that model and its start validates above both.
rm -f "$3/mixed/mean.keras"  # of an earlier call
lmsdet average "$model" "$3/mixed/best.keras" --out "$3/mixed/mean.keras"
# The photos are blurred and their labels incomplete, so the run ends on ground truth alone.
sh "$recipes/stage.sh" "$1" --out "$3" --model "$3/mixed/mean.keras" --learning-rate 2e-4 --backbone-rate 3e-5 \
    --size "$size" --minutes 20 --seed $((seed + 1))
