#!/bin/sh
# Usage: sh recipe.sh DATA OUT, where DATA holds the datasets drivers, phones and coco-phones, and COCO_PHOTOS
# as coco-unlabelled, into which it writes labels. It needs a clone, for recipes/.
# The minutes are those of the card's hardware; the card also gives the images seen.
set -e
data="$1"
d="$data/drivers"  # named 8 times, or the other datasets would drown it
stage() {
    lmsdet train "$d" "$d" "$d" "$d" "$d" "$d" "$d" "$d" "$data/phones" "$data/coco-phones" \
        --rename Cellphone_calling=phone,Cellphone_texting=phone,Mobile_phone=phone --classes phone --drop-leaks \
        --mosaic 0.25 --night 0.3 "$@"
}
early_stage() {
    stage --backbone-rate 2e-4 --backbone-statistics --size 320 --start-size 256 --blank 0 "$@"
}
early_stage --out "$2/first" --model lms-fast --start-share 0.5 --minutes 19
early_stage --out "$2/second" --model "$2/first/best.keras" --learning-rate 2e-3 --start-share 0.4 --minutes 41 --seed 1
rm -f "$2/mean.keras"  # of an earlier call
lmsdet average "$2/first/best.keras" "$2/second/best.keras" --out "$2/mean.keras"  # each alone overfits the few drivers
# This size, and the threshold below, are the best on the drivers' validation images.
stage --out "$2/third" --model "$2/mean.keras" --size 384 --blank 0.05 --learning-rate 1e-4 --backbone-rate 1e-5 \
    --no-backbone-statistics --minutes 5 --seed 2
photos="$data/coco-unlabelled/phones_train.json"
python "$(dirname "$0")/../../recipes/pick_photos.py" phone "$photos" --negatives 1500
stage "$photos" --out "$2/fourth" --model "$2/third/best.keras" --size 384 --start-size 320 --start-share 0.7 --blank 0.04 \
    --learning-rate 4e-4 --backbone-rate 5e-5 --no-backbone-statistics --minutes 13 --seed 3
rm -f "$2/best.keras"  # of an earlier call
lmsdet average "$2/third/best.keras" "$2/fourth/best.keras" --out "$2/best.keras"
python - "$2" <<'END'
import sys, lmsdet
model = lmsdet.load(f"{sys.argv[1]}/best.keras")
model.set_defaults(score=0.25)
model.save(f"{sys.argv[1]}/best.keras")
END
