#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the images seen.
# The shipped weights' first two stages had stretched images and a looser box loss, so a rerun will differ a little.
set -e
lmsdet train "$1" --out "$2/first" --model lms-fast --weights imagenet --balance --size 320 --start-size 224 --minutes 104
lmsdet train "$1" --out "$2/second" --model "$2/first/best.keras" --balance --learning-rate 2e-3 --backbone-rate 1.5e-4 \
    --backbone-statistics --size 320 --start-size 256 --start-share 0.62 --minutes 116 --seed 1
python "$(dirname "$0")/../../recipes/narrowing.py" "$2/second/best.keras" "$1" "$2/second/v2.keras"
lmsdet train "$1" --out "$2" --model "$2/second/v2.keras" --balance --learning-rate 1e-3 --backbone-rate 1.5e-4 \
    --backbone-statistics --mosaic 0.25 --size 320 --minutes 84
