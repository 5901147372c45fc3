"""Each kind of traffic, really sent: through the path, by paced, and read back from the store."""

import pytest

from rpslab import load
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import Command
from rpslab.model.arm import Arm, Point, two_arms
from rpslab.model.experiment import Design, Experiment
from rpslab.model.setting import Setting
from rpslab.model.traffic import Traffic
from rpslab.model.traffic_files import built_in_traffic

CUBIC = Setting(kind="congestion", value="cubic")


def sysctl(name, value):
    return Setting(kind="sysctl", name=f"net.{name}", value=value)


def measured(session, arms, traffic, **more):
    session.options = session.options.model_copy(update={"setups": 1})
    session.provision()
    measure(session, [Experiment("x", "x", arms, traffic, **more)])
    return load(session.options.data).trials.query("comparison == 'x'")


def both(session, kind, a, b, **changes):
    traffic = built_in_traffic()[kind].under(Traffic(**changes))
    trials = measured(session, two_arms(session.server, a, b), traffic)
    return (trials[trials.arm == name].iloc[0] for name in "ab")


@pytest.mark.quick
def test_points_that_differ_only_in_delay_each_get_their_own_path(session):
    arms = [
        Arm(f"d{ms}", session.server, point=Point(load=Traffic(delay_ms=ms, connections=32)))
        for ms in (20, 120)
    ]
    traffic = Traffic(duration=0.5)
    near, far = measured(session, arms, traffic, design=Design("sweep"), contrasts={}).itertuples()
    assert 20 <= near.path_delay_ms < 60 < 120 <= far.path_delay_ms
    assert 19_000 < near.p50_us < 117_000 < far.p50_us


def test_without_window_scaling_a_far_client_gets_64_kb_a_round_trip(session):
    a, b = both(session, "far", [], [sysctl("ipv4.tcp_window_scaling", "0")], delay_ms=50)
    assert b.p50_us > 0.95 * 1_048_576 / 65_535 * 50_000 > a.p50_us
    assert (a.traffic, a.path) == ("far", "/bytes/1048576")


def test_slow_start_after_a_pause_costs_round_trips(session):
    keep_going = sysctl("ipv4.tcp_slow_start_after_idle", "0")
    a, b = both(session, "internet", [CUBIC], [CUBIC, keep_going], duration=2)
    assert a.p50_us - b.p50_us > 80_000


def test_only_mtu_probing_gets_through_a_black_hole(session):
    a, b = both(session, "black-hole", [], [sysctl("ipv4.tcp_mtu_probing", "1")])
    assert (a.requests, a.problem) == (0, "the server sent no replies")
    assert b.requests > 0


def test_a_burst_opens_every_connection_and_overflows_a_short_queue(session):
    a, b = both(session, "burst", [], [sysctl("core.somaxconn", "8")], burst=500)
    assert a.requests == 500
    overflows = ("TcpExtListenOverflows", "TcpExtTCPReqQFullDoCookies")
    assert [any(name in each.counters for name in overflows) for each in (a, b)] == [False, True]


def test_an_upload_is_sent_whole(session):
    a, _ = both(session, "upload", [], [], delay_ms=10)
    assert a.valid, a.problem
    assert a.bytes_per_second * a.seconds >= a.requests * 1_000_000 > 0  # jsond echoes it


def test_a_fixed_rate_is_held_and_cpu_time_is_per_request(session):
    a, _ = both(session, "steady", [], [], rate=2000)
    assert a.rate == pytest.approx(2000, rel=0.01)
    assert 1 < a.cpu_us < 500


def test_a_fixed_rate_does_not_count_the_moments_when_the_server_accepts(session):
    arms = two_arms(session.server, [], [])
    measured(session, arms, Traffic(rate=2000, duration=0.4))
    (experiment,) = load(session.options.data).opened[0].experiments()
    uncounted = [m.all_requests - m.requests for _, m in experiment.setups[0].measured]
    assert min(uncounted) >= 0.04 * 2000  # the last trial's server is warm, so it has no warm-up


def test_arms_that_wait_run_side_by_side_and_each_gets_what_it_would_alone(session):
    narrow = [sysctl("ipv4.tcp_window_scaling", "0")]
    arms = [Arm(f"copy{n}", session.server, narrow) for n in range(8)]
    traffic = built_in_traffic()["far"].under(Traffic(delay_ms=40, mbit=100))
    together = measured(session, arms, traffic, design=Design("sweep"), contrasts={})
    assert session.writer.run.experiments()[0].plan.side_by_side >= 8
    measure(
        session, [Experiment("x", "y", arms[:1], traffic, design=Design("sweep"), contrasts={})]
    )
    (alone,) = load(session.options.data).trials.query("comparison == 'y'").p50_us
    assert list(together.p50_us) == pytest.approx([alone] * 8, rel=0.15)


NGINX_WITH_TLS = """\
daemon off; pid nginx.pid; error_log stderr; events {}
http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  scgi_temp_path t; uwsgi_temp_path t;
  server { listen 8080 ssl; ssl_certificate $1; ssl_certificate_key $2; return 200 hello; } }
"""


@pytest.mark.parametrize(("resume", "kind"), [(False, "full"), (True, "resumed")])
def test_tls_handshakes_are_full_unless_asked_and_the_trial_says_which(
    session, tmp_path, resume, kind
):
    start = tmp_path / "start.sh"
    run = 'exec /usr/sbin/nginx -e stderr -p "$PWD" -c n.conf'
    start.write_text(f"cat >n.conf <<END\n{NGINX_WITH_TLS}END\n{run}")
    session.server = Command(f"sh {start} {{cert}} {{key}}", duet=False)
    changes = {"scheme": "https", "path": "/", "connections": 2, "resume_tls": resume}
    session.options = session.options.model_copy(update=changes)
    arms, traffic = [Arm("a", session.server)], built_in_traffic()["churn"]
    measured(session, arms, traffic, design=Design("sweep"), contrasts={})
    ((trial, _),) = session.writer.run.experiments()[0].setups[0].measured
    assert trial.in_force["TLS handshakes"] == kind
