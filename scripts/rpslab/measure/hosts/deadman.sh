#!/bin/sh
# Restores the journal in this folder once the controller has been silent for $1 seconds, and
# reboots if that leaves the file $2. It counts its own sleeps, so no clock has to be right.
journal=$(dirname "$0")
cd "$journal" || exit 0
silent=0 last=
while [ -e restore.sh ]; do
    read -r beat <heartbeat
    if [ "$beat" = "$last" ]; then silent=$((silent + 2)); else silent=0; fi
    last=$beat
    if [ "$silent" -ge "$1" ]; then
        sh "$journal/restore.sh"
        [ ! -e "$2" ] || systemctl reboot
        exit
    fi
    sleep 2
done
