#!/bin/sh
# Undoes this folder's journal, newest entry first, back to the entry number in $1 (default: all).
# It needs only a shell, so that it also works on a host whose controller has gone.
PATH=$PATH:/usr/sbin:/sbin
mark=${1:-0}
journal=$(dirname "$0")
cd "$journal" 2>/dev/null || exit 0
exec 9<.
flock 9
[ -e restore.sh ] || exit 0 # another restore finished while we waited
trap '' INT TERM HUP PIPE

living() {
    cat /proc/[0-9]*/stat 2>/dev/null | awk -v leader="$1" -f family.awk | awk '$2 != "Z" { print $1 }'
}

# stop PID START ends a leader and its family, unless that pid now belongs to someone else.
stop() {
    [ -e "/proc/$1" ] || return 0
    [ "$(sed 's/^.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f20)" = "$2" ] || return 0
    turn=0
    while pids=$(living "$1") && [ -n "$pids" ]; do
        # shellcheck disable=SC2086
        case $turn in
        0) kill -TERM $pids 2>/dev/null; kill -CONT $pids 2>/dev/null ;; # a duet pauses its arms
        [12]) ;; # most have ended by the time that we have looked again
        ? | [1-4]?) sleep 0.02 ;;
        300) return 1 ;;
        *) kill -KILL $pids 2>/dev/null && sleep 0.02 ;;
        esac
        turn=$((turn + 1))
    done
}

read -r this_boot </proc/sys/kernel/random/boot_id
status=0
for entry in $(printf '%s\n' *.undo | sort -r); do
    [ -e "$entry" ] && [ "${entry%.undo}" -gt "$mark" ] || break
    { read -r _ what && read -r _ _ boot; } <"$entry"
    # A reboot has already undone whatever does not persist.
    if [ "$boot" = any ] || [ "$boot" = "$this_boot" ]; then
        # shellcheck disable=SC1090
        if (. "./$entry") 9<&- </dev/null >&2; then
            echo "$what"
        else
            echo "still to undo: $what ($journal/$entry)" >&2
            status=1
            continue
        fi
    fi
    rm -f "$entry"
done
[ "$mark" != 0 ] || [ $status != 0 ] || rm -rf "$PWD"
exit $status
