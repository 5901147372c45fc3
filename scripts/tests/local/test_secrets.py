"""A secret in any input reaches no stored file, and a resumed run still sees what has changed."""

import shutil
import sys

import pytest

from lab_support import everything_in, lab, refusal
from rpslab import LabError
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.session import open_session
from rpslab.measure.targets.local import LocalTarget
from rpslab.model.options import parse_options

BRIEF = ("--profile", "smoke", "-p", "setups", "1", "-p", "connections", "4")
APP = """import http.server, os, sys

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "crash" in sys.argv:
            print(self.path, sys.argv[3:], self.headers.values(), "out of luck", flush=True)
            os._exit(1)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: 9\\r\\n\\r\\nplanted-0")

    do_POST = do_GET

http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
"""
ARGUMENTS = "--requirepass planted-1 --api-key=planted-2 redis://:planted-3@planted.example"
REQUEST = ("-p", "headers", "Authorization: Bearer planted-4", "-p", "body", "planted-5")
PATH = ("-p", "path", "/planted-6/it's?access_token=planted-7", "-p", "expect_body", "planted-0")


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    return f"env TOKEN='a planted-8' {sys.executable} {tmp_path}/app.py"


def test_a_run_stores_no_secret_and_resumes(app, tmp_path):
    command, data = f"{app} {{host}} {{port}} {ARGUMENTS}", tmp_path / "data"
    words = ["run", "gro", *BRIEF, *REQUEST, *PATH, "--no-site", "--data", data]
    words += ["--service", f"{app} 127.0.0.1 9000 -pplanted-9"]
    done = lab(*words, "--server-cmd", command)
    stored = everything_in(data)
    assert "planted" not in stored + done.stdout + done.stderr
    assert "app.py {host} {port} --requirepass <hidden> --api-key=<hidden> <hidden>" in stored

    (run,) = (data / "runs").iterdir()
    words += ["--resume", run.name]
    assert "does not store its server_cmd" in refusal(*words)
    assert "has changed" in refusal(*words, "--server-cmd", command.replace("planted-1", "new"))
    lab(*words, "--server-cmd", command)


def test_a_comparison_stores_no_secret(app, tmp_path):
    (tmp_path / "mix").write_text("3 GET /a?key=planted-10\n1 POST /planted-11\n")
    (tmp_path / "app.conf").write_text("password planted-12\nplanted-13\nworkers 3\n")
    command, data = f"{app} {{host}} {{port}} {ARGUMENTS}", tmp_path / "data"
    words = ["compare", "--a", command, "--b", f"{command} planted-14", *BRIEF, *REQUEST]
    words += ["-p", "requests", tmp_path / "mix", "--keep", tmp_path / "app.conf"]
    done = lab(*words, "--data", data, "--summary", tmp_path / "pr.md")
    stored = everything_in(data) + (tmp_path / "pr.md").read_text()
    assert "planted" not in stored + done.stdout + done.stderr
    assert "workers 3" in stored
    assert "/<hidden>?key=<hidden>" in stored


def test_a_crash_prints_its_log_without_the_secrets(app, tmp_path):
    command = f"{app} {{host}} {{port}} crash {ARGUMENTS}"
    words = ["--a", command, "--b", command, *BRIEF, *REQUEST, *PATH, "--data", tmp_path]
    said = refusal("compare", *words)
    assert "out of luck" in said
    assert "planted" not in said


def provision(tmp_path, **given):
    given |= {"profile": "smoke", "data": str(tmp_path), "run": "run-test", "connections": 4}
    options = parse_options({"expect_body": "planted"} | given)
    with open_session(LocalTarget(), options, choose_server(options), print) as session:
        session.provision()


@pytest.mark.parametrize(
    ("start", "rebuilt"),
    [
        ("env A=1 {dir}/server {dir}/app.py", "server"),
        ("sh {dir}/start", "server"),
        ("sh {dir}/start", "app.py"),
        ("sh {dir}/start", "start"),
    ],
)
def test_a_rebuilt_server_is_noticed_behind_a_wrapper(app, tmp_path, start, rebuilt):
    shutil.copy("/usr/bin/python3", tmp_path / "server")
    (tmp_path / "start").write_text('cd "$(dirname "$0")" && ./server app.py "$@"\n')
    command = start.replace("{dir}", str(tmp_path)) + f" {{host}} {{port}} >>{tmp_path}/out.log"
    provision(tmp_path, server_cmd=command)
    (tmp_path / "out.log").write_text("A log is no part of the server.")
    provision(tmp_path, server_cmd=command)
    with (tmp_path / rebuilt).open("a") as file:
        file.write("# another build\n")
    with pytest.raises(LabError, match="server's binary"):
        provision(tmp_path, server_cmd=command)


def test_a_changed_path_is_noticed_though_it_is_hidden(app, tmp_path):
    provision(tmp_path, server_cmd=f"{app} {{host}} {{port}}", path="/one")
    with pytest.raises(LabError, match="a request's path"):
        provision(tmp_path, server_cmd=f"{app} {{host}} {{port}}", path="/two")
