"""A stack's folder on this machine: its key, its hosts' keys, and a hosts file for each server."""

import os
import shutil
import subprocess
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.targets.aws.stack import Instance
from rpslab.measure.targets.inventory import Inventory


def stacks_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state) / "rpslab/aws"


class Access:
    def __init__(self, stack: str) -> None:
        self.folder = stacks_folder() / stack

    def create(self, region: str) -> str:
        """Make a key for this stack alone, and return its public half."""
        if not (shutil.which("ssh") and shutil.which("ssh-keygen")):
            raise LabError("OpenSSH is not installed. Install openssh-client, then try again.")
        self.folder.mkdir(mode=0o700, parents=True)
        (self.folder / "region").write_text(region)
        key = self.folder / "id_ed25519"
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "rpslab", "-f", str(key)]
        subprocess.run(command, check=True)
        return key.with_suffix(".pub").read_text().strip()

    def describe(self, instances: list[Instance]) -> None:
        known = self.folder / "known_hosts"
        known.write_text("".join(f"{i.public_address} {i.host_key}\n" for i in instances))
        config = self.folder / "ssh_config"
        config.write_text(
            "".join(
                f"Host {i.role.lower()}\n  HostName {i.public_address}\n"
                f"  User {'ec2-user' if _serves(i) else 'admin'}\n"
                for i in instances
            )
            + f'Host *\n  IdentityFile "{self.folder / "id_ed25519"}"\n  IdentitiesOnly yes\n'
            + f'  UserKnownHostsFile "{known}"\n  StrictHostKeyChecking yes\n'
        )
        clients = tuple(sorted(i.role.lower() for i in instances if not _serves(i)))
        turns = self.folder / "turns"
        turns.touch()
        for server in filter(_serves, instances):
            name = server.role.lower()
            hosts = Inventory(name, clients, server.private_address, str(config), True, str(turns))
            number = int(name.removeprefix("server"))
            hosts.write(self.folder / f"{number:02}-{server.type}.toml")

    def hosts_files(self) -> list[Path]:
        return sorted(self.folder.glob("*.toml"))

    def region(self) -> str | None:
        file = self.folder / "region"
        return file.read_text() if file.exists() else None

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def standing_stacks() -> list[str]:
    """The stacks that this machine created and has not deleted, oldest first."""
    return sorted(file.parent.name for file in stacks_folder().glob("*/region"))


def standing_hosts_file() -> Path:
    """For a notebook that is run by itself: the first server of the newest stack."""
    for stack in reversed(standing_stacks()):
        if files := Access(stack).hosts_files():
            return files[0]
    raise LabError(
        "A notebook does not create instances. Run `rpslab aws up` first, "
        "or let `rpslab run --target aws` create and delete them."
    )


def _serves(instance: Instance) -> bool:
    return instance.role.startswith("Server")
