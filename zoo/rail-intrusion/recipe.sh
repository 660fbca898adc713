#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the images seen.
set -e
data="$1"
stage() {
    lmsdet train "$data" --classes person,train --balance --keep-shape --night 0.2 --learning-rate 1e-3 --backbone-rate 1e-4 "$@"
}
stage --out "$2/first" --model lms-fast --mosaic 0.75 --size 800x448 --start-size 400x224 --start-share 0.4 --minutes 20
stage --out "$2/second" --model "$2/first/best.keras" --mosaic 0.5 --zoom 0.4 1.5 --size 1120x640 --batch-size 8 --minutes 50 --seed 1
rm -f "$2/best.keras"  # of an earlier call
lmsdet average "$2/second/best.keras" "$2/first/best.keras" --out "$2/best.keras"  # at the first stage's size
