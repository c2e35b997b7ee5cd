#!/bin/bash
# main_job.sh PHASE DATA: drives the `weir` on the PATH, with a server starting or running on its default ports.
#   first: makes a rule, sees its alarm, and leaves another alarm queued for a client that is away
#   again: finds that alarm and the rule still there, and the rule still working
set -euo pipefail
phase=$1 data=$2

collect() { timeout 60 weir sub -i pager -c -x 3600 -q 1 -t 'alarms/#' "$@"; }
report() { weir pub -q 1 -t "plant/$1" -m "{\"temp\": $2}"; }

for _ in {1..600}; do
  weir status --data "$data" &>/dev/null && break
  sleep 0.1
done
if [[ $phase == first ]]; then
  weir sql --data "$data" "CREATE RULE too_hot AS SELECT device, alarm FROM topic('plant/{device}')
    ALARM BY device WHEN temp > 90 CLEAR WHEN temp < 85 INTO topic('alarms/{device}', qos => 1)"
  collect -W 1 || true # Only makes the session.
  report oven 95
  collect -C 1 | grep '"device":"oven","alarm":"raised"'
  report kiln 99
else
  collect -C 1 | grep '"device":"kiln","alarm":"raised"'
  report oven 20
  collect -C 1 | grep '"device":"oven","alarm":"cleared"'
fi
