#!/bin/sh
# Emails go to the same agent as texts do. The arguments are always in this order.
exec python3 domains/texts/harness.py --task-list "$2" --agent-path "$4" --output-dir "$6" --num-samples "$8"
