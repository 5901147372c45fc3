"""What three basic things cost on a host, by `perf bench`. It takes about three seconds."""

import re
from statistics import median

from rpslab.measure.hosts.host import Host
from rpslab.store.records import Costs

TIMINGS = 3
_SYSCALL = "taskset -c {cpu} perf bench syscall basic -l 2000000"
_SWITCH = "taskset -c {cpu} perf bench sched pipe -l 50000"
# perf cannot place its two processes, so the first is moved once it has started the second.
_WAKEUP = """taskset -c {cpu} perf bench sched pipe -l 15000 & first=$!
children=
while [ -z "$children" ] && [ -e /proc/$first/task/$first/children ]; do
    read -r children < /proc/$first/task/$first/children
done
[ -n "$children" ] && taskset -pc {other} $first > /dev/null || kill $first
wait $first"""


def price_host(host: Host, cpu: int, cpus: int) -> Costs:
    """A figure is missing where perf is, or for a wake-up, where there is one CPU."""
    outputs: list[str] = []

    def nanoseconds(script: str, each_loop: int) -> float | None:
        script = host.journal.tracked("perf bench", script.format(cpu=cpu, other=(cpu + 1) % cpus))
        said = [host.execute(script, timeout=120).output for _ in range(TIMINGS)]
        outputs.extend(filter(None, said))
        found = re.findall(r"([\d.]+) usecs/op", "".join(said))
        return round(median(map(float, found)) * 1000 / each_loop, 1) if found else None

    return Costs(
        syscall_ns=nanoseconds(_SYSCALL, 1),
        switch_ns=nanoseconds(_SWITCH, 2),  # a loop goes there and back
        wakeup_ns=nanoseconds(_WAKEUP, 2) if cpus > 1 else None,
        outputs=outputs,
    )
