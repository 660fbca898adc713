#!/bin/sh
# Usage: sh recipe.sh DATA OUT, where DATA holds the sets drivers, phones and coco-phones.
# The minutes are those of the card's hardware; the card also gives the pictures seen.
d="$1/drivers"  # named 8 times, or the other sets would drown it
exec lmsdet train "$d" "$d" "$d" "$d" "$d" "$d" "$d" "$d" "$1/phones" "$1/coco-phones" --out "$2" --model lms-fast \
    --rename Cellphone_calling=phone,Cellphone_texting=phone,Mobile_phone=phone --classes phone --drop-leaks \
    --mosaic 0.25 --night 0.3 --backbone-rate 2e-4 --backbone-statistics --start-size 256 --start-share 0.5 --minutes 19
