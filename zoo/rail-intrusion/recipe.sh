#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the pictures seen.
exec lmsdet train "$1" --out "$2" --model lms-fast --classes person,train --balance --keep-shape --mosaic 0.75 --night 0.2 \
    --size 800x448 --start-size 400x224 --start-share 0.4 --learning-rate 1e-3 --backbone-rate 1e-4 --minutes 20
