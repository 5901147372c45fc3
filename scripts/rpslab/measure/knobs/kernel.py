"""A kernel built on the server from its distribution's source and our config fragments."""

from pathlib import Path

from rpslab.measure.hosts.host import Account, Host, quote
from rpslab.measure.knobs.base import Check
from rpslab.measure.knobs.boot import BootEntry, BootKnob
from rpslab.measure.servers.building import digest_of

RECIPE = Path(__file__).with_name("kernel_build")
FRAGMENTS = {
    "general": ["general.config"],
    "performance": ["general.config", "performance.config"],
}
CACHE = "/var/cache/rpslab"
BUILD_GIGABYTES = 6
BUILD_SECONDS = 4 * 3600
_ROOT = Account(0, 0, "/root")
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-*"


def _recipe_files() -> list[Path]:
    return [path for path in RECIPE.iterdir() if path.suffix in (".sh", ".config")]


def cache_folder() -> str:
    """A shell word. A build is kept for as long as the running kernel and the recipe stay."""
    return f"{CACHE}/kernel-$(uname -r)-{digest_of(RECIPE, _recipe_files())}"


class CustomKernel(BootKnob):
    values = tuple(FRAGMENTS)
    megabytes = 150

    def checks(self) -> list[Check]:
        free = 'df --output=avail -BG /var/cache | tail -1 | tr -d " G"'
        return [
            ('test -e "/boot/config-$(uname -r)"', "the running kernel's config is not in /boot"),
            ("command -v apt-get || command -v dnf", "its source comes by apt or dnf only"),
            (
                f"! od -An -j4 -tu1 {_SECURE_BOOT} | grep -q 1",
                "Secure Boot is on, and would refuse an unsigned kernel",
            ),
            (
                f"test -e {cache_folder()}/$value.tar || [ $({free}) -ge {BUILD_GIGABYTES} ]",
                f"the build needs {BUILD_GIGABYTES} GB free in /var/cache",
            ),
        ]

    def reader(self) -> str:
        return "uname -r | sed -n 's/.*-rpslab-\\([a-z]*\\).*/\\1/p' | grep . || echo distribution"

    def change(self, host: Host, entry: BootEntry) -> None:
        folder = host.run(f"echo {cache_folder()}").strip()
        host.upload(RECIPE, _recipe_files(), f"{folder}/recipe", _ROOT)
        archive = f"{folder}/{self.value}.tar"
        if not host.succeeds(f"test -e {archive}"):
            self._build(host, folder)
        release = host.run(f"tar -xOf {archive} ./release").strip()
        installed = ["/boot/rpslab", f"/boot/config-{release}", f"/lib/modules/{release}"]
        remove = f"rm -rf {' '.join(map(quote, installed))}"
        host.journal.record(f"remove the {self.value} kernel", remove, persists=True)
        install = f"sh {folder}/recipe/install.sh {archive} {quote(release)}"
        host.run(install, timeout=900, doing=f"install the {self.value} kernel")
        entry.kernel, entry.initrd = "/boot/rpslab/vmlinuz", "/boot/rpslab/initrd"

    def _build(self, host: Host, folder: str) -> None:
        print(f"Building the {self.value} kernel. This is slow, and is done once.", flush=True)
        if not host.succeeds(f"test -d {folder}/source"):
            host.run(f"sh {folder}/recipe/source.sh {folder}", timeout=3600, doing="get the source")
        builder, out = host.unprivileged, f"{folder}/out"
        fragments = " ".join(f"{folder}/recipe/{name}" for name in FRAGMENTS[self.value])
        inputs = f"{folder}/source {folder}/config {folder}/modules"
        build = builder.wrap(f"sh {folder}/recipe/build.sh {inputs} {self.value} {out} {fragments}")
        with host.journal.scope():
            said = host.run(
                f"""set -e
                install -m 644 "/boot/config-$(uname -r)" {folder}/config
                lsmod >{folder}/modules
                install -d -o {builder.uid} {out}
                {host.journal.tracked("the kernel build", build)}
                install -m 644 {out}/{self.value}.tar {folder}/partial.tar
                mv {folder}/partial.tar {folder}/{self.value}.tar
                rm -r {out}""",
                timeout=BUILD_SECONDS,
                doing=f"build the {self.value} kernel",
            )
        for line in said.splitlines():
            if line.startswith("overruled:"):
                print(line)

    def by_hand(self) -> str:
        recipe = "$LAB/scripts/rpslab/measure/knobs/kernel_build"
        fragments = " ".join(f'"$recipe/{name}"' for name in FRAGMENTS[self.value])
        return (
            f"recipe={recipe}\n"
            'sh "$recipe/source.sh" "$PWD" && lsmod >modules\n'
            'sh "$recipe/build.sh" "$PWD/source" "/boot/config-$(uname -r)" "$PWD/modules" \\\n'
            f'    {self.value} "$PWD" {fragments}'
        )
