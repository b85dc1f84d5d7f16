#!/bin/sh
# A proposer that needs no model. ruff exits with 1 if it leaves a finding.
ruff check --no-cache --quiet --fix --unsafe-fixes --config ruff.toml "$2" || [ $? = 1 ]
