"""Runs scripts with privilege for one lab process, and ends when that process does.

A notebook's kernel has no terminal and sudo's ticket expires, so the lab elevates once, by
starting this file under sudo or in a user namespace. Its socket is in a folder that only the
user can enter. It imports nothing but the standard library, because it runs as root.
"""

import base64
import json
import os
import shutil
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path

Reply = tuple[int, str, str]


def run_script(script: str, stdin: bytes, timeout: float, environment: dict[str, str]) -> Reply:
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", script],
            input=stdin,
            capture_output=True,
            timeout=timeout,
            env=environment,
            cwd="/",
            umask=0o022,
            start_new_session=True,  # Ctrl-C must not cut a change, or its undoing, in half
            check=False,
        )
    except subprocess.TimeoutExpired:
        return 124, "", f"no end after {timeout:.0f} s"
    output, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    return done.returncode, output, errors


class _Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        script, stdin, timeout, environment = json.loads(self.rfile.readline())
        reply = run_script(script, base64.b64decode(stdin), timeout, environment)
        self.wfile.write(json.dumps(reply).encode())


def _serve(address: Path, owner: int) -> None:
    server = socketserver.ThreadingUnixStreamServer(str(address), _Handler)
    server.daemon_threads = True
    address.chmod(0o666)
    if os.fork():
        os._exit(0)  # sudo returns, and leaves the terminal alone
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(null, descriptor)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while Path(f"/proc/{owner}").exists() and address.exists():
        time.sleep(0.5)
    shutil.rmtree(address.parent, ignore_errors=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
