"""The shell script with its undo, made of the same shell that the lab's knobs run."""

import re

from rpslab.analysis.advice import Advice
from rpslab.measure.hosts.host import quote
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.knobs.scripts import commands_for
from rpslab.model.setting import Setting, layered
from rpslab.tune.export.lines import cited, header, remarks

# A listening socket keeps the values that these had when it was made.
SET_AT_LISTEN = ("net.core.somaxconn", "net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem")

# No one unit can run both before every server and after the network is up.
EARLY_UNIT = """\
# rpslab-tune.service starts this. It sets the sysctls before any service or socket unit listens.
[Unit]
Description=The sysctls that rpslab measured
DefaultDependencies=no
RequiresMountsFor=/usr/local/sbin
After=systemd-sysctl.service
Before=sysinit.target

[Service]
Type=oneshot
ExecStart=-/usr/local/sbin/rpslab-tune.sh early
"""
UNIT = """\
# Copy rpslab-tune.sh to /usr/local/sbin/ and both units to /etc/systemd/system/. Then run
# `systemctl enable --now rpslab-tune`, and restart your server. Stopping this undoes the tuning.
[Unit]
Description=The HTTP tunings that rpslab measured
Requires=rpslab-tune-early.service
Wants=network-online.target
After=rpslab-tune-early.service network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
KillMode=process
ExecStart=/usr/local/sbin/rpslab-tune.sh apply
ExecStopPost=/usr/local/sbin/rpslab-tune.sh undo

[Install]
WantedBy=multi-user.target
"""

_PRELUDE = r"""
# Usage, as root: [IF=eth0] [PORT=443] rpslab-tune.sh apply|undo|check
# `check` changes nothing. It lists where this host, or the server that listens on PORT, differs,
# and fails if one does. With no PORT, it looks at every TCP listener but those of SSH and DNS.
set -e
default_nic() { ip -o route show default | sed -n 's/.* dev \([^ ]*\).*/\1/p;q'; }
IF=${IF:-${TUNED_nic:-$(default_nic)}}
CPUS=$(seq 0 $(($(nproc) - 1)))

need_nic() {
    if [ "$ACTION" = start ]; then # TuneD does not wait for the network
        for _ in $(seq 60); do [ -z "$IF" ] || break; sleep 1; IF=$(default_nic); done
    fi
    [ "$ACTION" = early ] || [ -e "/sys/class/net/$IF/ifindex" ] ||
        { echo "Found no network device to tune. Name it: IF=eth0 $0 $ACTION" >&2; exit 1; }
}

# Saves a knob's old value the first time, then writes the new one.
change() {
    case $ACTION:$3 in
    check:*) compare "$@"; return ;;
    early:*"{nic}"*) return ;;
    early:sysctl* | early:congestion) "read_$1" >/dev/null 2>&1 || return 0 ;; # no module yet
    early:*) return ;;
    esac
    if [ ! -e "$SAVED/$1.$IF" ]; then
        "save_$1" >"$SAVED/new"
        mv "$SAVED/new" "$SAVED/$1.$IF"
        echo "$1.$IF" >>"$SAVED/order"
    fi
    value=$2
    "write_$1"
}

compare() {
    now=$("read_$1" 2>&1 | xargs) || :
    [ "$now" = "$2" ] || { echo "$3 is ${now:-unreadable}, not $2"; DIFFERS=yes; return; }
    case $3 in
    *.somaxconn) # A server may ask for less than the limit, but its queue must have grown.
        old=$(cat "$SAVED/$1".* 2>/dev/null | grep -m1 -vx "$2" || echo 4096)
        listeners "$3" "queue > $2 || queue < $2 && queue <= $old && $old < $2" ;;
    *.tcp_rmem) listeners "$3" "receive != $(echo "$2" | cut -d' ' -f2)" ;;
    *.tcp_wmem) listeners "$3" "send != $(echo "$2" | cut -d' ' -f2)" ;;
    esac
}

# A socket keeps the queue and buffers that it began with. $2 is true of one that missed $1.
listeners() {
    sockets=$(ss -ltnmHO ${PORT:+sport = ":$PORT"})
    [ -n "$sockets" ] || [ -z "$PORT" ] || { echo "Nothing listens on port $PORT"; DIFFERS=yes; }
    echo "$sockets" | awk -v key="$1" -v port="$PORT" '
        !NF || !port && $4 ~ /:(22|53|5355)$/ { next }
        { split($0, part, /,[rt]b/); queue = $3; receive = part[2] + 0; send = part[3] + 0 }
        '"$2"' {
            print key " has not reached the listener on " $4 " (queue " queue ", buffers " \
                receive " and " send "). Restart it, or raise what it asks for itself." \
                (port ? "" : " If it is not your server, set PORT.")
            missed = 1
        }
        END { exit missed }' || DIFFERS=yes
}

undo() {
    [ -e "$SAVED/order" ] || return 0
    for saved in $(tac "$SAVED/order"); do
        value=$(cat "$SAVED/$saved") IF=${saved#*.}
        "restore_${saved%%.*}"
    done
    rm -r "$SAVED"
}
"""
_DISPATCH = """
ACTION=${1:-} DIFFERS=
case $ACTION in # start, verify and stop are TuneD's words
apply | start) mkdir -p -m 700 "$SAVED"; settings ;;
early) IF=lo; mkdir -p -m 700 "$SAVED"; settings ;;
check) settings; [ -z "$DIFFERS" ] || exit 1; echo "All of it is in place." ;;
verify) said=$("$0" check) || { echo "$said" >&2; exit 1; } ;;
undo | stop) undo ;;
*) echo "usage: $0 apply|undo|check" >&2; exit 2 ;;
esac
"""


def _is_scripted(setting: Setting) -> bool:
    return knob_for(setting).scope in ("namespace", "host")


def _identifier(setting: Setting) -> str:
    return re.sub(r"\W+", "_", setting.key).strip("_")


def _change(setting: Setting) -> str | None:
    words = [_identifier(setting), quote(" ".join(setting.value.split())), quote(setting.key)]
    return f"change {' '.join(words)}" if _is_scripted(setting) else None


def _functions(setting: Setting) -> str:
    knob = knob_for(setting)
    parts = {"save": knob.saver(), "write": knob.writer(), "restore": knob.restorer()}
    parts["read"] = knob.reader()
    return "".join(
        f"{verb}_{_identifier(setting)}() (\n{body}\n)\n" for verb, body in parts.items()
    )


def _for_the_reader(advice: Advice) -> list[str]:
    """How the server is built, started or booted is not a script's to change."""
    lines: list[str] = []
    for item in advice.items:
        if rest := [setting for setting in item.knobs if not _is_scripted(setting)]:
            lines += ["#", *remarks(item)]
            lines += [f"#     {line}" for line in commands_for(rest).splitlines()]
    intro = "# Change these yourself, where the server is built, started or booted:"
    return [intro, *lines] if lines else []


def shell_script(advice: Advice, saved: str = "/run/rpslab-tune") -> str:
    scripted = layered(*(filter(_is_scripted, item.knobs) for item in advice.items))
    changes = [f"    {line}".rstrip() for line in cited(advice, _change)]
    on = filter(_is_scripted, advice.switched_on)
    needs_nic = any("$IF" in _functions(setting) for setting in on)
    return "\n".join(
        [
            "#!/bin/sh",
            *header(advice),
            _PRELUDE,
            f"SAVED=${{SAVED:-{saved}}} # a reboot clears these, and the tuning with them\n",
            "settings() {",
            "    need_nic" if needs_nic else "    :",
            *changes,
            "}\n",
            *_for_the_reader(advice),
            "",
            *map(_functions, scripted),
            _DISPATCH,
        ]
    )
