"""Made-up figures, laid out as Spare Cores lays out its own."""

import json

HEADER = '"size","threads","connections","rps","latency","failed","server_usr"'
RATES = {"c7i.xlarge": 200_000, "c8g.xlarge": 300_000, "c5.xlarge": 100_000, "m7a.large": 1}


def write_benchmark(checkout, name, rate, exit_code=0):
    """The median is `rate` for 1 kB, and half of it for 64 kB."""
    folder = checkout / "data/aws" / name / "static_web"
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        f'"{size}",4,{connections},{int(rate * share * luck)},0.0001,0,1.5'
        for size, share in (("1k", 1), ("64k", 0.5))
        for connections, luck in ((4, 0.5), (8, 1), (16, 3))
    ]
    (folder / "stdout").write_text("\n".join([HEADER, *rows, ""]))
    meta = {"start": "2025-01-02T03:04:05.678", "exit_code": exit_code}
    (folder / "meta.json").write_text(json.dumps(meta))
    return folder


def made_up_checkout(checkout):
    for name, rate in RATES.items():
        write_benchmark(checkout, name, rate)
    return checkout
