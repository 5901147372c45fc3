"""Settings as text that a person can run."""

from collections.abc import Sequence

from rpslab.measure.knobs.kinds import knob_for
from rpslab.model.setting import Setting

# These kinds are words on one command line, not commands of their own.
COMMAND_LINES = {"build-flag": "make -B -C server", "server-flag": "server/build/jsond"}


def commands_for(settings: Sequence[Setting]) -> str:
    lines = [knob_for(s).by_hand() for s in settings if s.kind not in COMMAND_LINES]
    for kind, program in COMMAND_LINES.items():
        if words := [knob_for(s).by_hand() for s in settings if s.kind == kind]:
            lines.append(" ".join([program, *words]))
    return "\n".join(lines)
