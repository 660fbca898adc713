#!/bin/sh
# Trains MODEL on VOC+ alone, as the later stages of lms-fast do.
# Usage: sh voc_run.sh VOC_PLUS OUT MODEL OPTIONS, where OPTIONS give the rates and the length.
set -e
data="$1"
out="$2"
model="$3"
shift 3
lmsdet train "$data" --out "$out" --model "$model" --size 320 --balance --mosaic 0.25 --backbone-statistics "$@"
