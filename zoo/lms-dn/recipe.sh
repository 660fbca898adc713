#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the images seen.
# The shipped weights' first stage took 10 anchors a box, by score^0.5 x IoU^6, and their first three had a looser box
# loss and no blank frames, so a rerun will differ a little.
set -e
lmsdet train "$1" --out "$2/first" --model lms-dn --weights imagenet --balance --start-size 224 --start-share 0.25 --minutes 108
lmsdet train "$1" --out "$2/second" --model "$2/first/best.keras" --balance --backbone-rate 3e-4 --backbone-statistics \
    --start-size 256 --start-share 0.55 --minutes 120 --seed 1
lmsdet train "$1" --out "$2/third" --model "$2/second/best.keras" --balance --learning-rate 1.5e-3 --backbone-rate 3e-4 \
    --backbone-statistics --start-size 256 --start-share 0.55 --minutes 118 --seed 2
lmsdet train "$1" --out "$2/fourth" --model "$2/third/best.keras" --balance --learning-rate 5e-4 --backbone-rate 8e-5 \
    --backbone-statistics --mosaic 0.25 --minutes 52 --seed 3
rm -f "$2/mean.keras"  # of an earlier call
lmsdet average "$2/third/best.keras" "$2/fourth/best.keras" --out "$2/mean.keras"
lmsdet train "$1" --out "$2" --model "$2/mean.keras" --balance --freeze backbone --blank 0.08 --learning-rate 1e-4 \
    --minutes 2.5 --seed 4
