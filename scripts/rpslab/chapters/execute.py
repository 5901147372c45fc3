"""Runs one notebook under papermill, in a process of its own that ends when `lab run` does.

The first line of standard input holds the parameters, which may be secret. Its end means that
the parent has gone; the kernel then follows us, and the journal's watcher cleans up.
"""

import json
import logging
import os
import sys
import threading
from pathlib import Path

from rpslab.startup import skip_unused_grammar


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(notebook: Path, fault: Path) -> None:
    skip_unused_grammar()
    import papermill
    from papermill.exceptions import PapermillExecutionError

    parameters = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.WARNING)
    try:
        papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name="python3",  # whatever the author's was called
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stdout_file=sys.stdout,
        )
    except PapermillExecutionError as error:
        ours = error.traceback == [f"error: {error.evalue}"]
        where = "" if ours else f"{error.ename} in cell {error.cell_index + 1} of {notebook.name}: "
        fault.write_text(f"{where}{error.evalue}")
        sys.exit(1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
