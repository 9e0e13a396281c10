#!/bin/sh
# Saves a bundle for each server in an Alertmanager notification, which it reads as JSON from standard input.
# Usage: keycase-on-alert.sh SERVERS FOLDER [OPTIONS OF keycase why]
# SERVERS has a line for each server, with its instance label and its URL:
#   cache-0:9121 redis://keycase@10.0.0.5:6379
# The address comes from that file and never from the alert, so a forged alert cannot send the password elsewhere.
set -eu
umask 077

usage='usage: keycase-on-alert.sh SERVERS FOLDER [OPTIONS]'
servers=${1:?$usage}
folder=${2:?$usage}
shift 2
mkdir -p -- "$folder"

firing=$(jq -r '.alerts[] | select(.status == "firing") | .labels.instance // empty')
status=0
while IFS= read -r instance; do
  [ -n "$instance" ] || continue
  url=$(instance=$instance awk '{ sub(/\r$/, "") } $1 == ENVIRON["instance"] { print $2; exit }' "$servers")
  if [ -z "$url" ]; then
    echo "an alert names an instance that $servers does not list" >&2
    status=2
    continue
  fi
  # One server that is down must not cost the evidence of the others.
  keycase why -u "$url" --since 15m --save "$folder" "$@" </dev/null || status=2
done <<INSTANCES
$(printf '%s\n' "$firing" | sort -u)
INSTANCES
exit $status
