"""From the `target` parameter to a target."""

from collections.abc import Callable

from rpslab.errors import LabError
from rpslab.measure.targets.base import Target
from rpslab.measure.targets.local import LocalTarget
from rpslab.measure.targets.ssh import SshTarget, inventory_of
from rpslab.model.options import Options
from rpslab.root import lab_root


def _usual_start(options: Options) -> str:
    """jsond, the rivals and the real-service chapter's shop test the articles' advice."""
    examples = {folder.name for folder in lab_root().glob("server/examples/*")} - {"shop"}
    is_own = options.server_cmd or options.server_dir or options.server in examples
    return "host" if is_own else "articles"


TARGETS: dict[str, Callable[[Options], Target]] = {
    "local": lambda options: LocalTarget(options.start_from or _usual_start(options)),
    "ssh": lambda options: SshTarget(inventory_of(options), "ssh"),
    "aws": lambda options: SshTarget(inventory_of(options), "aws"),
}


def check_target(options: Options) -> None:
    if options.target not in TARGETS:
        known = ", ".join(TARGETS)
        raise LabError(f"The parameter target cannot be {options.target!r}. Use one of {known}.")


def open_target(options: Options) -> Target:
    check_target(options)
    return TARGETS[options.target](options)
