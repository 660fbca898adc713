#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS COCO_PHOTOS OUT. The minutes are those of the card's hardware; the card also gives the
# images seen. It needs a clone, for recipes/, and writes labels into COCO_PHOTOS.
set -e
lists="$1/ImageSets/Main"
trains="$2/trains_train.json"
stage() {
    lmsdet train "$lists/train.txt" "$lists/val.txt" --classes person,train --balance --keep-shape --size 800x448 \
        --no-multi-scale "$@"
}
early_stage() {
    stage --night 0.2 --mosaic 0.5 --zoom 0.4 1.5 --learning-rate 3e-4 --backbone-rate 4e-5 "$@"
}
early_stage --out "$3/first" --model lms-fast --start-size 512x288 --start-share 0.75 --minutes 22
early_stage --out "$3/second" --model "$3/first/best.keras" --minutes 40 --seed 2
python "$(dirname "$0")/../../recipes/pick_photos.py" train "$trains"
stage "$trains" --out "$3/third" --model "$3/second/best.keras" --night 0.3 --mosaic 0.6 --zoom 0.5 2.2 \
    --learning-rate 4e-4 --backbone-rate 5e-5 --start-size 448x256 --start-share 0.8 --minutes 55 --seed 3
rm -f "$3/best.keras"  # of an earlier call
lmsdet average "$3/second/best.keras" "$3/third/best.keras" --out "$3/best.keras"  # it validates above both
