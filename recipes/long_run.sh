#!/bin/sh
# Trains lms-fast on VOC+ and the model-labelled COCO photos, 51,535 images, and validates on VOC+'s ground truth alone.
# Usage: sh long_run.sh VOC_PLUS COCO_PHOTOS OUT MINUTES [MODEL]. It writes the labels into COCO_PHOTOS, beside images/.
set -e
lists="$1/ImageSets/Main"
labels="$2/instances_train.json"
classes=aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,person,pottedplant
classes=$classes,sheep,sofa,train,tvmonitor

xz --decompress --stdout "$(dirname "$0")/coco_photos.json.xz" > "$labels"
# VOC+ is named twice, which makes it 37% of what is seen.
lmsdet train "$lists/train.txt" "$lists/train.txt" "$lists/val.txt" "$labels" --classes $classes \
    --out "$3" --minutes "$4" --model "${5:-lms-fast}" --size 320 --balance --mosaic 0.25 \
    --learning-rate 1e-3 --backbone-rate 1.5e-4 --backbone-statistics
