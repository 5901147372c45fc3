"""odd_server.py HOST PORT KIND [LOG]: a server with one fault. It notes each request in LOG."""

import asyncio
import sys
import time
from pathlib import Path

host, port, kind, *log = sys.argv[1:]
HELLO = b'{"message":"Hello, World!"}'
began, open_now, accepted = time.monotonic(), 0, 0
notes = Path(log[0]).open("ab", buffering=0) if log else None  # noqa: SIM115


def reply(status, body=HELLO, version="1.1"):
    return f"HTTP/{version} {status} X\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


async def serve(reader, writer):
    global open_now, accepted
    open_now, accepted = open_now + 1, accepted + 1
    number, starved = accepted, kind == "starves" and open_now > 2
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            if notes:
                notes.write(b"%d %s\n" % (number, head.partition(b" HTTP/")[0]))
            if kind == "chatty":
                print("x" * 2000, flush=True)
            if starved:
                continue
            if kind == "late" and time.monotonic() - began < 1.5:
                writer.write(reply(503))
            elif kind in ("302", "204") and open_now > 4:
                writer.write(reply(kind, HELLO if kind == "302" else b""))
            elif kind == "shrinks":
                writer.write(reply(200, HELLO + b" " * 900 * (open_now < 4)))
            elif kind == "hangs-up" or b"Connection: close" in head:
                writer.write(reply(200, version="1.0"))
                break
            else:
                writer.write(reply(200))
    except (OSError, asyncio.IncompleteReadError):
        pass
    open_now -= 1
    writer.close()


async def main():
    backlog = 65535 if kind == "long-queue" else 1024
    await (await asyncio.start_server(serve, host, int(port), backlog=backlog)).serve_forever()


asyncio.run(main())
