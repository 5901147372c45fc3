"""A traffic in words, for a search's files, a report and the terminal."""

from rpslab.model.traffic import Traffic, TrafficParameters


def load_in_words(load: TrafficParameters) -> str:
    pace = "sending as fast as the server answers"
    if load.rate:
        share = f"{load.share:.0%} of the peak rate"
        pace = f"at {share}" if load.share else f"at {load.rate:,.0f} requests a second"
    elif load.pause_ms:
        pace = f"with {load.pause_ms:g} ms between requests"
    elif load.burst:
        pace = "all opened at once"
    count = load.burst or load.connections
    parts = {
        f"{count:,} {load.scheme.upper()} connection{'' if count == 1 else 's'}, {pace}": True,
        "HTTP/2": load.protocol == "h2",
        "a new one for each request": not load.keep_alive,
        f"{load.pipeline} requests at a time": load.pipeline > 1,
        f"uploads of {load.upload_kb:g} kB": load.upload_kb,
        f"{load.delay_ms:g} ms of added round trip": load.delay_ms,
        f"{load.loss_percent:g}% loss": load.loss_percent,
        f"{load.mbit:g} Mbit/s": load.mbit,
        f"an MTU of {load.mtu}": load.mtu,
    }
    return ", ".join(words for words, applies in parts.items() if applies)


def requests_in_words(traffic: Traffic) -> str:
    asked = f"{traffic.method} {traffic.path}"
    if traffic.mix:
        asked = f"a mix of {len(traffic.mix)} requests"
    return f"{asked} on {load_in_words(traffic)}"
