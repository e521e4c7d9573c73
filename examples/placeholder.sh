#!/bin/sh
# The original's stand-in for real work. Run it with: dropqueue worker --script examples/placeholder.sh
printf 'Start processing %s\n' "$1"
sleep 5
printf 'Finish processing %s\n' "$1"
