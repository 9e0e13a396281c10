#!/bin/sh
# A runbook step that branches on why a key is missing.
# Usage: keycase-triage.sh KEY [OPTIONS OF keycase why]
# Exit status: 0 nothing to repair, 10 to 13 by cause, 20 a person must look, 2 keycase could not run.
set -eu

key=${1:?usage: keycase-triage.sh KEY [OPTIONS]}
shift
report=$(keycase why --format json "$@" -- "$key")
printf '%s\n' "$report" | jq -r '.cases[0] | .urgent[].say, .headline'

# Act only on a verdict that is at least likely.
cause=$(printf '%s\n' "$report" |
  jq -r '.cases[0] | if .confidence == "proven" or .confidence == "likely" then .cause else "unknown" end')

case $cause in
  present | ttl)
    echo "No incident: close the ticket." ;;
  eviction)
    echo "Page the team that owns this server's capacity."
    exit 10 ;;
  delete)
    echo "Page the team whose service writes this key."
    exit 11 ;;
  failover_restore)
    echo "Page the database team, and keep the persistence files as they are."
    exit 12 ;;
  elsewhere | never_written)
    echo "Check the application's address, database, key prefix and write errors."
    exit 13 ;;
  *)
    echo "Nothing leads clearly: read the full report."
    exit 20 ;;
esac
