#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS COCO_PHOTOS OUT. The minutes are those of the card's hardware; the card also gives the
# images seen. It needs a clone, for recipes/. A rerun will differ a little: the shipped weights' first stage took 10
# anchors a box, by score^0.5 x IoU^6, their first three had a looser box loss and no blank frames, and their first five
# had COCO's crowd boxes.
set -e
recipes="$(dirname "$0")/../../recipes"
python "$recipes/drop_crowds.py" "$1"
lmsdet train "$1" --out "$3/first" --model lms-dn --weights imagenet --balance --start-size 224 --start-share 0.25 --minutes 108
lmsdet train "$1" --out "$3/second" --model "$3/first/best.keras" --balance --backbone-rate 3e-4 --backbone-statistics \
    --start-size 256 --start-share 0.55 --minutes 120 --seed 1
lmsdet train "$1" --out "$3/third" --model "$3/second/best.keras" --balance --learning-rate 1.5e-3 --backbone-rate 3e-4 \
    --backbone-statistics --start-size 256 --start-share 0.55 --minutes 118 --seed 2
lmsdet train "$1" --out "$3/fourth" --model "$3/third/best.keras" --balance --learning-rate 5e-4 --backbone-rate 8e-5 \
    --backbone-statistics --mosaic 0.25 --minutes 52 --seed 3
rm -f "$3/mean.keras"  # of an earlier call
lmsdet average "$3/third/best.keras" "$3/fourth/best.keras" --out "$3/mean.keras"
lmsdet train "$1" --out "$3/fifth" --model "$3/mean.keras" --balance --freeze backbone --blank 0.08 \
    --learning-rate 1e-4 --minutes 2.5 --seed 4
sh "$recipes/long_run.sh" "$1" "$2" "$3" 105 "$3/fifth/best.keras" 5 300
