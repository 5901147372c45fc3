"""Telling whether a user's server has changed, in a way that gives none of its secrets away."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from rpslab.errors import LabError
from rpslab.masking import CODE_FILE, programs_in
from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.hosts.process import Process

_CONFIGURATION = r"\.(conf|cfg|ini|toml|ya?ml)$"


def _key() -> bytes:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    path = Path(state) / "rpslab/digest-key"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as fresh:
                fresh.write(secrets.token_bytes(32))
                with suppress(FileExistsError):  # another run was first
                    os.link(fresh.name, path)
        return path.read_bytes()
    except OSError as error:
        raise LabError(
            f"Cannot keep a key in {path}: {error.strerror}. "
            "Set XDG_STATE_HOME to a folder that you can write to."
        ) from None


def keyed_digest(*texts: str) -> str:
    """The key is never in a run. With a plain digest, a reader could test guesses at a password."""
    return hmac.new(_key(), "\0".join(texts).encode(), "sha256").hexdigest()[:16]


def named_files(host: Host, command: str) -> str:
    """Checksums of a command's programs, scripts and configuration. Logs and data may change."""
    paths = re.findall(r"(?<![\w.}/])/[\w./+-]+", command)
    read = [path for path in paths if re.search(f"{CODE_FILE}|{_CONFIGURATION}", path)]
    script = f"""for name in {" ".join(map(quote, programs_in(command) + read))}; do
        case $name in /*) ;; *) name=$(command -v "$name") ;; esac
        case $name in /*) [ -f "$name" ] && sha256sum <"$name" ;; esac
    done"""
    return host.execute(host.person.wrap(script)).output


def listening_programs(process: Process) -> str:
    """Checksums of what really listens, and of its script, whatever wrappers started it."""
    script = f"""listening=$(ss -ltxpH)
    for pid in $({process.family_script} | awk '{{ print $1 }}'); do
        case $listening in *pid=$pid,*) ;; *) continue ;; esac
        sha256sum </proc/$pid/exe
        tr '\\0' '\\n' </proc/$pid/cmdline | grep -E {quote(CODE_FILE)} | while read -r file; do
            (cd /proc/$pid/cwd && [ -f "$file" ] && sha256sum <"$file")
        done
    done | sort -u"""
    return process.host.run(script)
