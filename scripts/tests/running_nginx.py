"""An nginx that the lab did not start, and searches against it."""

import subprocess

from lab_support import RPSLAB

PATH = "/api/t0ps3cret"
NAME = "shop.example"
# It answers only to the URL's Host header and path, and asks for a queue that somaxconn cuts.
CONFIGURATION = f"""pid /run/web/pid; error_log /run/web/log; worker_processes 2;
events {{}}
http {{
    access_log off;
    client_body_temp_path /run/web; proxy_temp_path /run/web; fastcgi_temp_path /run/web;
    uwsgi_temp_path /run/web; scgi_temp_path /run/web;
    server {{ listen 8080 backlog=60000 default_server; return 421; }}
    server {{ listen 8080; server_name {NAME}; location = {PATH} {{ return 200 hello; }} }}
}}"""
INSTALL = f"mkdir -p /run/web; cat >/run/web/conf <<'END'\n{CONFIGURATION}\nEND\n"
ARGUMENTS = "-e /run/web/log -c /run/web/conf"
QUEUE = "ss -ltnH sport = :8080 | awk '{ print $3 }'"
# At the end of a restart command, it keeps the search at a moment when its setting is in force.
HOLD = f'; if [ "$({QUEUE})" = 1000 ]; then touch /run/web/held; sleep 15; fi'


def search(folder, hosts_file, address, lines="net.core.somaxconn = 1000\n"):
    (folder / "mine.conf").write_text(lines)
    return [
        *("tune", "--from", folder / "mine.conf", "--hosts", hosts_file, "--address", address),
        *("--url", f"http://{NAME}:8080{PATH}", "--traffic", "light-load", "--profile", "smoke"),
        *("--no-site", "--data", folder / "data", "--out", folder / "out", "--force", "--json"),
    ]


def kill_when_held(words, wait_until):
    with subprocess.Popen([*RPSLAB, *map(str, words)], stdin=subprocess.DEVNULL) as controller:
        try:
            wait_until("test -e /run/web/held")
        finally:
            controller.kill()
