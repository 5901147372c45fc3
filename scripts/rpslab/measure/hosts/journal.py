"""The journal: numbered undo scripts, written on the host before each change."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from shlex import quote
from typing import Protocol

from rpslab.errors import LabError

_BOOT_ID = "$(cat /proc/sys/kernel/random/boot_id)"


class Keeper(Protocol):
    """What a journal needs of the machine that it is kept on."""

    name: str

    def run(self, script: str, stdin: bytes = b"", timeout: float = 0, doing: str = "") -> str: ...

    def succeeds(self, script: str) -> bool: ...


class Journal:
    def __init__(self, machine: Keeper, folder: str) -> None:
        self.machine = machine
        self.folder = folder
        self._numbers = itertools.count(10_000_000)  # one width, so that names sort as numbers

    def is_unfinished(self) -> bool:
        return self.machine.succeeds(f"test -d {quote(self.folder)}")

    def begin(self) -> None:
        if self.is_unfinished():
            raise LabError(
                f"An earlier run left changes on {self.machine.name} (see {self.folder}), or is "
                "still using it. Once it has ended, undo them with `scripts/lab restore`."
            )
        folder = quote(self.folder)
        scripts = "".join(
            f" && printf %s {quote(files(__package__).joinpath(name).read_text())} > {name}"
            for name in ("family.awk", "restore.sh")
        )
        self.machine.run(
            f'umask 022 && mkdir -p "$(dirname {folder})" && mkdir {folder} && cd {folder}'
            f"{scripts} && sync * . ..",
            doing="begin the journal",
        )

    def _adding(self, what: str, body: str, persists: bool = False) -> str:
        """Shell that stores an entry, whose undo script is the output of `body`."""
        # Only what outlasts a crash needs its entry to be on the disk.
        boot, sync = ("any", "sync") if persists else (_BOOT_ID, ":")
        entry = quote(f"{self.folder}/{next(self._numbers)}.undo")
        header = f"printf '# %s\\n# boot %s\\n' {quote(' '.join(what.split()))} \"{boot}\""
        return (
            f"(umask 077 && {{ {header} && {body}; }} > {entry}.new && {sync} {entry}.new"
            f" && mv {entry}.new {entry} && {sync} {quote(self.folder)})"
        )

    def record(self, what: str, undo: str, persists: bool = False) -> None:
        """Call this before the change. `undo` must be harmless if the change never happened."""
        self.machine.run(self.recording(what, persists), undo.encode(), doing="write the journal")

    def recording(self, what: str, persists: bool = False) -> str:
        """Shell that records its input as an undo script, or else exits. The change may follow."""
        return self._adding(what, "cat", persists) + " || exit\n"

    def tracked(self, what: str, script: str) -> str:
        """A command that runs the script in a new session, which journals itself first."""
        started = "\"$(sed 's/^.*) //' /proc/$$/stat | cut -d' ' -f20)\""
        adding = self._adding(f"stop {what}", f"echo stop $$ {started}")
        return f"setsid -w sh -c {quote(f'{adding} || exit; {script}')}"

    def restore(self, mark: int = 0) -> list[str]:
        """Undo everything after the mark, and say what that was."""
        script = quote(f"{self.folder}/restore.sh")
        whole = f"rm -rf {quote(self.folder)}" if mark == 0 else ":"
        undo = f"if [ -e {script} ]; then sh {script} {mark}; else {whole}; fi"
        try:
            return self.machine.run(undo, timeout=600, doing="undo everything").splitlines()
        except LabError as error:
            raise type(error)(
                f"{error}\nMend the cause and run `scripts/lab restore`, or delete the entry named "
                "above if you have undone it yourself."
            ) from None

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo whatever the block journals, however it ends."""
        mark = next(self._numbers)
        try:
            yield
        finally:
            self.restore(mark)
