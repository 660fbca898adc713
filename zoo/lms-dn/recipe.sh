#!/bin/sh
# Usage: sh recipe.sh VOC_PLUS OUT. The minutes are those of the card's hardware; the card also gives the pictures seen.
exec lmsdet train "$1" --out "$2" --model lms-dn --weights imagenet --balance --start-size 224 --start-share 0.25 --minutes 108
