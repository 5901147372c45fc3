"""watched_server.py HOST PORT KIND [PEM]: a server that is honest in some unusual way, or that
goes wrong for one reply or connection in twenty once it has sent a few hundred replies."""

import asyncio
import random
import ssl
import struct
import sys
import time
from socket import SO_LINGER, SOL_SOCKET

host, port, kind, *pem = sys.argv[1:]
HELLO = b'{"message":"Hello, World!"}'
RIGHT_AT_FIRST = 300
replies = accepted = 0


def reply(body=HELLO, status=200, more=b""):
    return b"HTTP/1.1 %d X\r\n%bContent-Length: %d\r\n\r\n%b" % (status, more, len(body), body)


def pieces(request):
    wrong = replies > RIGHT_AT_FIRST and replies % 20 == 0
    if wrong and kind == "redirects":
        return [reply(status=302)]
    if wrong and kind == "errs":
        return [reply(b'{"message":"Out of memory"}', more=b"X-Was: %b\r\n" % HELLO)]
    if kind == "chunks":
        whole = b"HTTP/1.1 200 X\r\ntransfer-encoding: Chunked\r\n\r\n"
        whole += b"f;x\r\n%b\r\nC\r\n%b\r\n0\r\nT: 1\r\n\r\n" % (HELLO[:15], HELLO[15:])
        cut = random.randrange(1, len(whole))
        return [whole[:cut], whole[cut:]]
    if kind == "varies":
        return [reply(b" " * random.choice([0, 0, 100, 30_000]) + HELLO)]
    if kind == "slow":
        time.sleep(0.02)
    if b"/empty" in request:
        return [b"HTTP/1.1 204 X\r\nServer: x\r\n\r\n"]
    return [reply(more=b"Connection: close\r\n" if kind == "closes" else b"")]


async def serve(reader, writer):
    global replies, accepted
    accepted += 1
    unlucky = accepted % 20 == 0
    try:
        while request := await reader.readuntil(b"\r\n\r\n"):
            if unlucky and kind == "resets":
                linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_LINGER, linger)
                break
            if unlucky and replies > RIGHT_AT_FIRST:
                if kind == "drops":
                    break
                if kind == "stalls":
                    writer.write(reply()[:-5])
                if kind in ("hangs", "stalls"):
                    await reader.read()
                    break
            replies += 1
            if kind == "limits":
                await asyncio.sleep(0.1)
            for number, piece in enumerate(pieces(request)):
                if number:
                    await asyncio.sleep(0)
                writer.write(piece)
            if kind == "closes":
                break
    except (OSError, asyncio.IncompleteReadError):
        pass
    writer.close()


async def main():
    context = None
    if pem:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pem)
    server = await asyncio.start_server(serve, host, int(port), backlog=1024, ssl=context)
    await server.serve_forever()


asyncio.run(main())
