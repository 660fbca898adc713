#!/bin/sh
# Usage: sh fused_ssd_pruned.sh VOC_PLUS VOC2007_TEST OUT [TIMES]. It resumes.
# Trains fused-ssd, prunes it in three rounds, tunes the result, and scores each. TIMES multiplies every stage's minutes.
set -e
times="${4:-1}"
shared="--batch-size 4 --mixed-precision"
lmsdet train "$1" --out "$3/base" --model fused-ssd --objective aligned --balance $shared --backbone-rate 3e-5 \
    --start-size 192 --start-share 0.65 --minutes $((60 * times))
lmsdet prune "$3/base/best.keras" "$1" --out "$3/rounds" --max-rounds 3 --max-drop 0.99 $shared --minutes $((6 * times))
lmsdet train "$1" --out "$3/last" --model "$3/rounds/best.keras" --balance $shared --backbone-rate 5e-5 --freeze first \
    --start-size 192 --start-share 0.5 --minutes $((32 * times)) --seed 4
python "$(dirname "$0")/score_int8.py" "$1" "$2" --every 5 \
    "$3/base/best.keras" "$3"/rounds/round[123]/free/best.keras "$3/last/best.keras"
