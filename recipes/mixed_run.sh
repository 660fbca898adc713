#!/bin/sh
# Trains MODEL on VOC+ and the model-labelled COCO photos, 51,535 images, and validates on VOC+'s ground truth alone.
# Usage: sh mixed_run.sh VOC_PLUS COCO_PHOTOS OUT MODEL [OPTIONS]. It writes the labels into COCO_PHOTOS, beside images/.
set -e
recipes="$(dirname "$0")"
lists="$1/ImageSets/Main"
labels="$2/instances_train.json"
out="$3"
model="$4"
shift 4
classes=aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,person,pottedplant
classes=$classes,sheep,sofa,train,tvmonitor

xz --decompress --stdout "$recipes/coco_photos.json.xz" > "$labels"
# VOC+ is named twice, which makes it 37% of what is seen. The photos have about 280 x 280 pixels.
# A backbone rate of 5e-4 lost 4.5 points of validation mAP over IoU 0.5 to 0.95 to this one, in 42,000 images.
sh "$recipes/stage.sh" "$lists/train.txt" "$lists/train.txt" "$lists/val.txt" "$labels" --classes $classes \
    --out "$out" --model "$model" --start-size 256 --start-share 0.9 --learning-rate 1e-3 --backbone-rate 1.5e-4 "$@"
