"""Settings that are meant for long or lossy paths, of which a short path can say nothing."""

import re

SHORTEST_LONG_MS = 10
NO_VERDICT = (
    "It is meant for long or lossy paths, and this one was short, so it gets no verdict and stays "
    "as it is. A new search tries it on a long one."
)
NOT_TRIED = (
    "it matters most to distant clients, and this search's were near. To try it, give such "
    "traffic, as with --traffic internet"
)
RISK = "It was measured on a short path, and may be far slower on a long or lossy one."
_NAMES = re.compile(
    r"congestion|(default_)?qdisc|[rw]mem_(max|default)"
    r"|tcp_(congestion_control|[df]?sack|frto|recovery|early_retrans|retries[12]|synack_retries"
    r"|reordering|mtu_probing|[rw]mem|moderate_rcvbuf|adv_win_scale|window_scaling|notsent_lowat"
    r"|slow_start_after_idle|limit_output_bytes|ecn|timestamps|no_metrics_save)"
)


def needs_a_longer_path(keys: list[str], delay_ms: float, loss_percent: float) -> bool:
    """Whether any of these knobs is meant for a longer path than this."""
    short = delay_ms < SHORTEST_LONG_MS and not loss_percent
    return short and any(_NAMES.fullmatch(re.split(r"[. ]", key)[-1]) for key in keys)
