#!/bin/sh
# Takes a snapshot into a folder and keeps the newest 288: a day's worth at one every five minutes.
# Usage: keycase-snapshot.sh FOLDER [KEYS AND OPTIONS OF keycase snapshot]
# In a crontab, with REDISCLI_AUTH set above it if the server needs a password:
#   */5 * * * * /usr/local/bin/keycase-snapshot.sh /var/lib/keycase/cache -u redis://10.0.0.5 config:flags
set -eu
umask 077

folder=${1:?usage: keycase-snapshot.sh FOLDER [KEYS AND OPTIONS]}
shift
mkdir -p -- "$folder"

# cron mails whatever is printed, so only a failure prints.
said=$(keycase snapshot --no-state -o "$folder" "$@" 2>&1) || {
  echo "$said" >&2
  exit 2
}

# The names hold the time, so they sort oldest first.
set -- "$folder"/snapshot-*.json
while [ $# -gt 288 ]; do
  rm -- "$1"
  shift
done
