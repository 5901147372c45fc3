"""The process that runs `lab run`'s notebooks, each in a fork. It ends when `lab run` does.

Each line of standard input names a notebook and its parameters, which may be secret. The end of
the input means that the parent has gone; the journal's watcher then cleans up.
"""

import json
import os
import sys
import threading
from pathlib import Path

from rpslab.errors import LabError
from rpslab.startup import skip_unused_grammar

ENDED = b"\0ended\n"  # follows all that a notebook printed


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    skip_unused_grammar()
    from rpslab.chapters.execute import execute, warm_up

    for line in sys.stdin:
        notebook, parameters, outcome = json.loads(line)
        warm_up(Path(notebook))
        if not (child := os.fork()):
            threading.Thread(target=_end_with_parent, daemon=True).start()
            try:
                execute(Path(notebook), parameters, live=True)
                Path(outcome).touch()
            except LabError as error:
                Path(outcome).write_text(str(error))
            sys.stdout.flush()
            os._exit(0)
        os.waitpid(child, 0)
        os.write(sys.stdout.fileno(), ENDED)


if __name__ == "__main__":
    main()
