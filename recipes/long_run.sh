#!/bin/sh
# Trains lms-fast on VOC+ and the model-labelled COCO photos, 51,535 images, and validates on VOC+'s ground truth alone.
# Usage: sh long_run.sh VOC_PLUS COCO_PHOTOS OUT MINUTES [MODEL]. It writes the labels into COCO_PHOTOS, beside images/.
set -e
lists="$1/ImageSets/Main"
labels="$2/instances_train.json"
classes=aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,person,pottedplant
classes=$classes,sheep,sofa,train,tvmonitor
shared="--size 320 --balance --mosaic 0.25 --backbone-statistics"

xz --decompress --stdout "$(dirname "$0")/coco_photos.json.xz" > "$labels"
# VOC+ is named twice, which makes it 37% of what is seen. The photos have about 280 x 280 pixels.
lmsdet train "$lists/train.txt" "$lists/train.txt" "$lists/val.txt" "$labels" --classes $classes $shared \
    --out "$3/mixed" --minutes "$4" --model "${5:-lms-fast}" --start-size 256 --start-share 0.9 \
    --learning-rate 1e-3 --backbone-rate 1.5e-4 --seed 2
# The photos are blurred and their labels incomplete, so the run ends on ground truth alone, for a further 28 minutes.
lmsdet train "$1" $shared --out "$3" --minutes 28 --model "$3/mixed/best.keras" \
    --learning-rate 5e-4 --backbone-rate 8e-5 --seed 3
