"""Real sshd hosts that stand in for a moto stack's instances. The lab uses its own key on them."""

import shutil
from contextlib import contextmanager

from rpslab.measure.targets.aws.access import Access
from ssh.sshd_hosts import sshd_hosts

TYPES = {"c6in.xlarge": "10.99.0.1", "c6gn.xlarge": "10.99.0.2", "c6in.4xlarge": "10.99.0.3"}
# What Amazon Linux and ENA have, and these hosts lack. A test steers them through files in /run:
# rpm prints `release` and `packages`, and a counter rises by `breach`.
FIRST_BOOT = r"""
mkdir /run/etc /run/etc-work
mount -t overlay none -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work /etc
mkdir -p /etc/dnf/vars /etc/yum.repos.d
real=$(command -v ethtool)
mount -t tmpfs none /usr/local/sbin
printf '#!/bin/sh\ncase $1 in -q) cat /run/release ;; *) cat /run/packages ;; esac\n' \
    >/usr/local/sbin/rpm
cat >/usr/local/sbin/ethtool <<END
#!/bin/sh
[ "\$1" = -S ] || exec $real "\$@"
count=\$((\$(cat /run/count) + \$(cat /run/breach))); echo \$count >/run/count
echo "     pps_allowance_exceeded: \$count"
END
chmod +x /usr/local/sbin/*
echo 2023.9 >/run/release; echo gcc 11 >/run/packages
echo 0 | tee /run/count >/run/breach
"""


@contextmanager
def instances(cloud, folder, monkeypatch):
    folder.mkdir()
    with sshd_hosts(folder, TYPES, FIRST_BOOT) as made:
        cloud.addresses = TYPES
        key = " ".join((folder / "host.pub").read_text().split()[:2])
        cloud.answers["GetConsoleOutput"] = lambda _: {"Output": f"rpslab-host-key {key}\n"}
        describe = Access.describe

        def reach_through_the_bridge(access, instances):
            describe(access, instances)
            shutil.copy(access.folder / "id_ed25519.pub", folder / "stack.pub")
            config = access.folder / "ssh_config"
            first = f"Host *\n  User root\n  ProxyCommand ip netns exec {made.hub} nc -N %h %p\n"
            config.write_text(first + config.read_text())

        monkeypatch.setattr(Access, "describe", reach_through_the_bridge)
        yield made
