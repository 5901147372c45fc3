"""Building on the host itself, once for each version of the sources."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Account, Host, quote

BUILD_TIMEOUT = 3600


def digest_of(root: Path, files: Sequence[Path], *more: str) -> str:
    digest = hashlib.sha256("\0".join(more).encode())
    for file in sorted(files):
        digest.update(file.relative_to(root).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:16]


def build(
    host: Host, account: Account, name: str, root: Path, files: Sequence[Path], script: str
) -> str:
    """Run the script, as the account, in a copy of the files. Returns the copy's folder."""
    cache = f"/var/tmp/rpslab-{host.run(account.wrap('id -u')).strip()}"
    if host.execute("grep -q '^ *0  *0 ' /proc/self/uid_map").status:
        cache += host.run("awk '{ print $2 }' /proc/self/uid_map").strip()  # a user namespace
    # Anyone can create names in /var/tmp, so trust the folder only if it is the account's own.
    if not host.succeeds(account.wrap(f"mkdir -p {cache} && [ -O {cache} ] && [ ! -L {cache} ]")):
        raise LabError(f"{cache} on {host.name} belongs to someone else. Remove it, and try again.")
    folder = f"{cache}/{name}-{digest_of(root, files, script)}"
    if host.succeeds(f"test -e {quote(folder)}/.built"):
        return folder
    # Runs that share a host, such as two servers' client, may ask at the same moment.
    sent, there = f"{folder}.{token_hex(4)}", quote(folder)
    host.upload(root, list(files), sent, account)
    once = (
        f"[ ! -e {there}/.built ] || exec rm -rf {quote(sent)}\n"
        f"rm -rf {there} && mv {quote(sent)} {there} && cd {there} && ({script}\n) 2>&1 && "
        "touch .built"
    )
    steps = f"flock --close {there}.lock sh -c {quote(once)}"
    with host.journal.scope():
        tracked = host.journal.tracked(f"the build of {name}", account.wrap(steps))
        host.run(tracked, timeout=BUILD_TIMEOUT, doing=f"build {name}")
    return folder
