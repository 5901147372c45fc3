"""A round as shell commands, with their undo, from the same text that the lab runs."""

from collections.abc import Sequence

from rpslab.chapters.round import Round
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.knobs.scripts import commands_for
from rpslab.model.setting import Setting
from rpslab.views import View, code, folded, join, paragraph, strong

_HOSTS = {"real": "On a real host", "local": "On a veth pair with GRO on, as in this lab"}
_STEPS = ("Step 1: save the old values", "Step 2: make the change", "Step 3: undo it")
_FIND_NIC = r"ip -o route get CLIENT_ADDRESS | grep -oP ' dev \K\S+'"


def by_hand_view(round: Round) -> View:
    advice = paragraph("Paste each step on the server, as root, and always in the same folder.")
    if round.needs:
        needed = " and ".join(round.needs)
        advice += paragraph(
            f"On a real network card, this needs the {needed} chapter's steps first."
        )
    if round.knobs:
        return advice + _each_host(round.name, round.knobs)
    each = [
        folded(name, _each_host(f"{round.name}-{name}", variant.knobs))
        for name, variant in round.variants.items()
        if variant.knobs
    ]
    return advice + join(each) if each else paragraph("This chapter changes nothing.")


def _each_host(name: str, knobs: Sequence[Setting]) -> View:
    if not any(knob.only for knob in knobs):
        return _steps(name, knobs)
    return join(
        paragraph(strong(title)) + _steps(f"{name}-{kind}", there)
        for kind, title in _HOSTS.items()
        if (there := [knob for knob in knobs if knob.only in (None, kind)])
    )


def _steps(name: str, knobs: Sequence[Setting]) -> View:
    return join(
        paragraph(strong(title)) + code(script)
        for title, script in zip(_STEPS, scripts(name, knobs), strict=True)
    )


def _block(*lines: str) -> str:
    """It stops at the first failure, and leaves open the shell that it was pasted into."""
    if any("$CPUS" in line for line in lines):
        lines = ("CPUS=$(seq 0 $(($(nproc) - 1)))", *lines)
    return "\n".join(["( set -e", *lines, ")"])


def scripts(name: str, settings: Sequence[Setting]) -> tuple[str, str, str]:
    """The shell that saves the old values, sets the new ones, and puts the old ones back."""
    saved, partial = f"{name}.saved", f"{name}.saving"  # renamed only once it is whole
    save, undo, last, apply = [], [], [], commands_for(settings)
    for number, setting in enumerate(settings, 1):
        knob = knob_for(setting)
        if setting.kind == "boot":
            undo.append(f"grubby --update-kernel=DEFAULT --remove-args={setting.name}")
            last.append("# Put back any of these arguments that /proc/cmdline had, then reboot.")
        elif knob.scope == "boot":
            last.append("# Boot the old kernel.")
        elif knob.scope == "process":
            last.append("# Now build and start the server as you did before.")
        else:
            save.append(f"(\n{knob.saver().strip()}\n) > {partial}/{number}")
            undo.append(f"value=$(cat {saved}/{number})\n(\n{knob.restorer().strip()}\n)")
    undo = list(dict.fromkeys([*reversed(undo), *last]))
    boots = any(setting.kind == "boot" for setting in settings)
    if not save:
        saving = "cat /proc/cmdline  # keep a copy" if boots else "# There is nothing to save."
        return saving, apply, "\n".join(undo)
    if boots:
        save.append("cat /proc/cmdline  # keep a copy")

    opening = [f"[ -d {saved} ] || {{ echo 'No saved values here: see step 1.' >&2; exit 1; }}"]
    if any("$IF" in text for text in (*save, apply, *undo)):
        find = f"IF=$({_FIND_NIC})  # put in the address of any client"
        save.insert(0, f'{find}\necho "$IF" > {partial}/nic')
        opening.append(f"IF=$(cat {saved}/nic)")
    saving = _block(
        f"[ ! -d {saved} ] || {{ echo 'Already saved, and not yet undone.'; exit; }}",
        f"trap '[ -d {saved} ] && echo Saved. || echo The save FAILED. >&2' EXIT",
        "[ \"$(id -u)\" = 0 ] || { echo 'Run this as root.' >&2; exit 1; }",
        f"mkdir -p {partial}",
        *save,
        f"mv {partial} {saved}",
    )
    return saving, _block(*opening, apply), _block(*opening, *undo, f"rm -r {saved}")
