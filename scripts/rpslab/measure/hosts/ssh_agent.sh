# The far end of an SSH connection: a root shell that runs one script after another, so that each
# costs one round trip, and no login or sudo. A request is a line (seconds allowed, bytes of input,
# the script, escaped) and then the input. A reply is a line (status, output, errors), in base64.
export LC_ALL=C PATH="$1:/usr/sbin:/sbin"
umask 022
cd /
files=$(mktemp -d /dev/shm/rpslab-XXXXXX) || exit
trap 'rm -rf "$files"' EXIT
trap exit HUP PIPE TERM
echo rpslab-ready
while read -r seconds size script; do
    input=/dev/null
    if [ "$size" != 0 ]; then
        input=$files/input
        head -c "$size" >"$input"
        [ "$(wc -c <"$input")" = "$size" ] || exit # never act on half a request
    fi
    timeout -k 5 "$seconds" sh -c "$(printf %b "$script")" \
        <"$input" >"$files/output" 2>"$files/errors"
    printf 'rpslab-reply %s' $?
    for file in "$files/output" "$files/errors"; do
        printf ' '
        [ ! -s "$file" ] || base64 -w0 "$file"
    done
    echo
    rm -f "$files"/* # a background process may still hold them
done
