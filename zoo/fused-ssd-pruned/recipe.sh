#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the images seen.
set -e
shared="--batch-size 4 --mixed-precision"
lmsdet train "$1" --out "$2/base" --model fused-ssd --objective aligned --balance $shared --backbone-rate 3e-5 \
    --start-size 192 --start-share 0.65 --minutes 60
lmsdet prune "$2/base/best.keras" "$1" --out "$2/rounds" --max-rounds 3 --max-drop 0.99 $shared --minutes 6
lmsdet train "$1" --out "$2/tuned" --model "$2/rounds/best.keras" --balance $shared --backbone-rate 5e-5 --freeze first \
    --start-size 192 --start-share 0.5 --minutes 32 --seed 4
lmsdet train "$1" --out "$2" --model "$2/tuned/best.keras" --balance --batch-size 8 --mixed-precision --backbone-rate 1e-4 \
    --freeze first --start-size 192 --start-share 0.6 --minutes 112 --seed 5
