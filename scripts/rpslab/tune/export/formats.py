"""The declarative formats: sysctl.d and TuneD. Each holds only some kinds of knob."""

from dataclasses import replace

from rpslab.analysis.advice import Advice
from rpslab.model.setting import Setting
from rpslab.tune.export.lines import cited, comment, header
from rpslab.tune.export.script import SET_AT_LISTEN, shell_script

_AS_SYSCTL = {"congestion": "net.ipv4.tcp_congestion_control", "qdisc": "net.core.default_qdisc"}
_IN_THE_SCRIPT = "rpslab-tune.sh has every setting, including those that this format cannot hold."


def _sysctl(knob: Setting) -> str | None:
    name = knob.name if knob.kind == "sysctl" else _AS_SYSCTL.get(knob.kind)
    return f"{name} = {knob.value}" if name and "{nic}" not in name else None


def _sysfs(knob: Setting) -> str | None:
    # TuneD expands no variable in a key.
    holds = knob.kind == "sysfs" and "{nic}" not in knob.name
    return f"{knob.name} = {knob.value}" if holds else None


def _boot(knob: Setting) -> str | None:
    # TuneD joins every option whose name begins with cmdline.
    argument = "=".join(filter(None, [knob.name, knob.value]))
    return f"cmdline_{knob.name.replace('.', '_')} = +{argument}" if knob.kind == "boot" else None


_TUNED_SECTIONS = {"sysctl": _sysctl, "sysfs": _sysfs, "bootloader": _boot}
_TUNED_MAIN = """\
#
# Copy this folder to /etc/tuned/profiles/ (/etc/tuned/ before TuneD 2.23). Then add it to the
# host's active profile, which naming rpslab alone would switch off:
#     tuned-adm profile $(cat /etc/tuned/active_profile) rpslab
# At boot, a server can start before TuneD does, so copy 90-rpslab.conf to /etc/sysctl.d/ too.

[main]
summary = The HTTP tunings that rpslab measured

[variables]
# The network device to tune, if it is not that of the default route:
# nic = eth0

# The settings that TuneD's own plug-ins cannot put in force are in this script. It runs last.
[rpslab]
type = script
priority = 100
script = ${i:PROFILE_DIR}/script.sh"""


def sysctl_file(advice: Advice) -> str:
    intro = comment(f"For /etc/sysctl.d/. {_IN_THE_SCRIPT}")
    body = cited(advice, _sysctl) or ["", "# None of the settings to keep is a sysctl."]
    return "\n".join([*header(advice), "#", *intro, *body]) + "\n"


def tuned_profile(advice: Advice) -> str:
    lines = [*header(advice), _TUNED_MAIN]
    for section, line_for in _TUNED_SECTIONS.items():
        if body := cited(advice, line_for):
            lines += ["", f"[{section}]", *body[1:]]
    return "\n".join(lines) + "\n"


def _needs_script(knob: Setting) -> bool:
    """A default reaches no qdisc, route or listener that is there already. It is a key of the
    profile all the same, to replace what the host's own profile says."""
    if knob.kind in _AS_SYSCTL or knob.name in SET_AT_LISTEN:
        return True
    return not any(line_for(knob) for line_for in _TUNED_SECTIONS.values())


def tuned_script(advice: Advice) -> str:
    items = [replace(item, knobs=list(filter(_needs_script, item.knobs))) for item in advice.items]
    return shell_script(replace(advice, items=items), saved="/run/rpslab-tuned")
