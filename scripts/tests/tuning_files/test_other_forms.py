import subprocess
import textwrap

import pytest

from rpslab.errors import LabError
from rpslab.tune.files import read_tuning_files, tuned

BACKLOG, RETRIES, WMEM = "net.core.somaxconn", "net.ipv4.tcp_retries2", "net.ipv4.tcp_wmem"
BOTH = [(BACKLOG, "700"), (WMEM, "4096 8192 65536")]
FORMS = {
    "compose.yml": """\
x-tuned: &tuned
  sysctls:
    net.core.somaxconn: 700
    net.ipv4.tcp_wmem: 4096 8192 65536
services:
  web:
    <<: *tuned
    environment: {TOKEN: hazel, net.core.rmem_max: hazel}
""",
    "pod.yaml": """\
kind: Secret
stringData: {password: hazel}
---
spec:
  securityContext:
    sysctls:
    - {name: net.core.somaxconn, value: "700"}
  initContainers:
  - command: [sh, -c]
    args: ['login hazel; sysctl -w net.ipv4.tcp_wmem="4096 8192 65536"']
""",
    "user-data": """\
#cloud-config
runcmd:
- [sysctl, -w, net.ipv4.tcp_wmem=4096 8192 65536]
write_files:
- path: /etc/app.env
  content: net.key=hazel
- path: /etc/sysctl.d/60-web.conf
  content: |
    net.core.somaxconn = 700
""",
    "play.yml": """\
- hosts: web
  vars: {queue: 700, token: hazel, buffers: {net.ipv4.tcp_wmem: 4096 8192 65536}}
  tasks:
  - sysctl: name=net.core.somaxconn value={{ queue }}
  - sysctl: {name: vm.swappiness, state: absent}
  - ansible.posix.sysctl:
      name: "{{ item.key }}"
      value: "{{ item.value }}"
    loop: "{{ buffers | dict2items }}"
""",
    "node.txt": """\
[settings.kubernetes]
bootstrap-token = "hazel"
[settings.kernel.sysctl]
"net.core.somaxconn" = "700"
"net.ipv4.tcp_wmem" = "4096 8192 65536"
""",
    "rc.local": """\
export TOKEN=hazel QUEUE=700
# sysctl -w vm.swappiness=1
echo "sysctl -w vm.swappiness=2"
cat <<END | sudo tee -a /etc/sysctl.conf >/dev/null
net.core.somaxconn = $QUEUE
END
cat > /etc/app.env <<END
net.key=hazel
END
true && echo '4096 8192 65536' > /proc/sys/net/ipv4/tcp_wmem
""",
}
SAVED = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [folder / name for name in files]


def settings(files):
    return [(each.key, each.value) for file in files for each in file.entries]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FORMS)
def test_only_the_sysctls_are_taken(tmp_path, name, saved):
    files = read_tuning_files(write(tmp_path, {name: SAVED[saved](FORMS[name])}))
    assert settings(files) == BOTH
    assert "hazel" not in repr(files)
    for each in files[0].entries:
        assert each.key.rpartition(".")[2] in FORMS[name].split("\n")[each.line - 1]


@pytest.mark.parametrize(
    "script",
    [
        "sysctl -qw net.core.somaxconn=700 \\\n  'net.ipv4.tcp_retries2'=9",
        "N=7; sysctl net/core/somaxconn=${N}00",
        "printf '%s\\n' 700 | tee /proc/sys/net/core/somaxconn >/dev/null",
        "sh -c 'echo 700 >/proc/sys/net/core/somaxconn' 2>&1",
        "sysctl -p - <<-'END'\n\tnet.core.somaxconn = 700\n\tEND",
        "bash <<END\nsysctl -w net.core.somaxconn=700\nEND",
        "tee /proc/sys/net/core/somaxconn <<< 700",
        "for f in /proc/sys/net/core/somaxconn; do echo -n 700 > $f; done",
    ],
)
def test_a_script_is_read_as_bash_runs_it(tmp_path, script):
    [path] = write(tmp_path, {"tune.sh": script + "\n"})
    show = f"bash {path} >/dev/null && sysctl -n {BACKLOG} {RETRIES}"
    real = subprocess.check_output(["unshare", "-rn", "sh", "-c", show], text=True).split()
    read = {RETRIES: "15"} | dict(settings(read_tuning_files([path])))
    assert [read[BACKLOG], read[RETRIES]] == real


def test_a_script_is_never_run_and_what_it_computes_is_not_guessed(tmp_path):
    script = f"""sysctl -w fs.nr_open=9 vm.swappiness=$(touch {tmp_path}/ran) "$1"
if big; then N=1; else N=2; fi; echo $N > /proc/sys/vm/dirty_ratio
sed -i 's/.*/vm.swappiness=1/' /etc/sysctl.conf
"""
    [file] = read_tuning_files(write(tmp_path, {"tune.sh": script}))
    assert [each.kind for each in file.entries] == ["sysctl", *["unresolved"] * 4]
    assert not any(each.rejected for each in file.entries)
    assert not (tmp_path / "ran").exists()


def test_a_folder_is_read_in_the_order_of_its_names(tmp_path):
    given = {"9.conf": "fs.nr_open=2", "10.conf": "fs.nr_open=1", "5.conf": "# no", "README": "x"}
    write(tmp_path, given)
    files = read_tuning_files([tmp_path, tmp_path / "10.conf"])
    assert [file.name for file in files] == ["10.conf", "5.conf", "9.conf"]
    assert settings(files) == [("fs.nr_open", "1"), ("fs.nr_open", "2")]


def test_includes_are_found_beside_a_profile_and_in_tuneds_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(tuned, "FOLDERS", [tmp_path / "lib"])
    profiles = {
        "lib/web/tuned.conf": "[variables]\nn=1\n[sysctl]\nfs.nr_open=${n}\nvm.swappiness=4",
        "etc/site/tuned.conf": "[main]\ninclude=web\n[sysctl]\nfs.file-max=3",
        "etc/web/tuned.conf": "[main]\ninclude=web, site, -maybe\n[variables]\nn=2\n"
        "[sysctl]\ndrop=vm.swappiness",
    }
    write(tmp_path, profiles)
    files = read_tuning_files([tmp_path / "etc/web"])
    names = ["lib/web/tuned.conf", "site/tuned.conf", "etc/web/tuned.conf"]
    assert [file.name for file in files] == names
    applied = [(each.key, each.value) for file in files for each in file.entries if each.path]
    assert applied == [("fs.nr_open", "2"), ("fs.file-max", "3")]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("bomb.yml", BOMB, "too large"),
        ("loop.yml", "a: &a [*a]", "too large"),
        ("deep.yml", "- " * 400_000, "nested over 50 deep"),
        ("open.yml", "[" * 400_000, "YAML"),
        ("big.yml", "a: hazel\n" * 200_000, "over 1 MB"),
        ("bad.yml", "a: 1\nb: hazel: c\n", r"not valid YAML \(see line 2"),
        ("tabs.yml", "a:\n\tb: hazel\n", "line 2.*not tabs"),
        ("tuned.conf", "[main]\ninclude=hazel", "neither beside it"),
        ("none.yml", "a: hazel", "YAML, with no sysctl"),
        ("web.yml", "a:\n\u00a0 sysctls: [fs.nr_open=1]", "line 2 is indented with a no-break"),
        ("two.yml", "a: {sysctls: [fs.nr_open=1]}\nb: {sysctls: [fs.nr_open=2]}", "two services"),
        ("bad.toml", "[hazel]\n[hazel]\n", r"not valid TOML \(see line 2"),
        ("deep.toml", "a = " + "[" * 5000, "nested too deeply"),
        ("deep.sh", "( " * 5000 + "sysctl -w fs.nr_open=1" + " )" * 5000, "nested too deeply"),
        ("main.tf", "", "Terraform"),
        ("notes", "hazel", "no sysctl file"),
    ],
    ids=lambda value: value[:9],
)
def test_a_refusal_names_its_cause_and_quotes_nothing(tmp_path, name, text, reason):
    with pytest.raises(LabError, match=reason) as refusal:
        read_tuning_files(write(tmp_path, {name: text}))
    assert "hazel" not in str(refusal.value).replace(str(tmp_path), "")
