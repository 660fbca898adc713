#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS COCO_PHOTOS OUT. The minutes are those of the card's hardware; the card also gives the
# images seen. It needs a clone, for recipes/. A rerun will differ a little: the shipped weights' first two stages had
# stretched images and a looser box loss, the fourth began anew from its average after 31 minutes, blank frames began
# with the sixth, the seventh had the fourth's rates, and the first eight had COCO's crowd boxes.
set -e
recipes="$(dirname "$0")/../../recipes"
python "$recipes/drop_crowds.py" "$1"
lmsdet train "$1" --out "$3/first" --model lms-fast --weights imagenet --balance --size 320 --start-size 224 --minutes 104
lmsdet train "$1" --out "$3/second" --model "$3/first/best.keras" --balance --learning-rate 2e-3 --backbone-rate 1.5e-4 \
    --backbone-statistics --size 320 --start-size 256 --start-share 0.62 --minutes 116 --seed 1
python "$recipes/narrowing.py" "$3/second/best.keras" "$1" "$3/second/v2.keras"
sh "$recipes/stage.sh" "$1" --out "$3/third" --model "$3/second/v2.keras" --learning-rate 1e-3 --backbone-rate 1.5e-4 \
    --minutes 84
sh "$recipes/mixed_run.sh" "$1" "$2" "$3/fourth" "$3/third/best.keras" --minutes 103 --seed 2
sh "$recipes/stage.sh" "$1" --out "$3/fifth" --model "$3/fourth/best.keras" --learning-rate 5e-4 --backbone-rate 8e-5 \
    --minutes 28 --seed 3
sh "$recipes/stage.sh" "$1" --out "$3/sixth" --model "$3/fifth/best.keras" --learning-rate 1.5e-4 --backbone-rate 2.5e-5 \
    --epochs 1 --seed 4
sh "$recipes/long_run.sh" "$1" "$2" "$3/seventh" 78 "$3/sixth/best.keras" 6
sh "$recipes/long_run.sh" "$1" "$2" "$3/eighth" 75 "$3/seventh/best.keras" 14
sh "$recipes/long_run.sh" "$1" "$2" "$3/ninth" 75 "$3/eighth/best.keras" 16
sh "$recipes/long_run.sh" "$1" "$2" "$3" 76 "$3/ninth/best.keras" 18
