# shellcheck shell=sh disable=SC2016
# All that runs on the watched host. It only reads, and no address leaves these functions.
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C

# Each line of each file that can be read, after the file's name and a tab.
show() {
    awk 'BEGIN {
        for (i = 1; i < ARGC; i++) {
            while ((getline line < ARGV[i]) > 0) print ARGV[i] "\t" line
            close(ARGV[i])
        }
    }' "$@"
}

# One line a socket, after a label: its state, its two queues, and the details.
sockets() {
    label=$1
    shift
    ss -tnme "$@" | awk -v label="$label" '
        NR == 1 { next }
        /^[A-Z]/ { $4 = $5 = ""; printf "\n%s\t", label }
        { sub(/md5keys:[^ ]*/, ""); printf "%s ", $0 }
        END { print "" }'
}

count_sockets() {
    ss -tn "$@" | awk 'END { print "count\t" NR - 1 }'
}

# For each destination that has several: its port, whether it is loopback, its sockets, and how
# many of those are in TIME-WAIT.
outgoing() {
    ss -tn state connected "$@" | awk '
        NR > 1 {
            sub(/:[0-9]+$/, "", $4); pair = $4 " " $5
            all[pair]++; waiting[pair] += $1 == "TIME-WAIT"
        }
        END {
            for (pair in all) if (all[pair] > 1) {
                port = pair; sub(/.*:/, "", port)
                print "outgoing\t" port, (pair ~ / (127\.|\[::1\]|\[::ffff:127\.)/), all[pair], waiting[pair]
            }
        }'
}

# Only its owner may list a process's files, but since Linux 6.2 anyone may stat their number.
open_files() {
    stat -c 'files	%n %s' "$@" 2>/dev/null | awk '$3 { print; n++ } END { exit !n }' && return
    for folder; do
        [ ! -r "$folder" ] || (set -- "$folder"/* && printf 'files\t%s %s\n' "$folder" $#)
    done
}

for tool in awk ss; do
    command -v "$tool" >/dev/null || printf '\nmissing\t%s\n' "$tool"
done
