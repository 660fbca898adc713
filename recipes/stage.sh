#!/bin/sh
# `lmsdet train`, with the options that the later stages of lms-fast share.
# Usage: sh stage.sh DATA... OPTIONS. An option that is given again overrides the one here.
exec lmsdet train --size 320 --balance --mosaic 0.25 --backbone-statistics "$@"
