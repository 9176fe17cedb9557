"""Puts TLS in front of a loopback port, which is cheaper than a third Spark.

usage: tls_relay.py PORT TARGET_PORT
"""

import asyncio
import contextlib
import os
import ssl
import sys


async def copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def relay(from_client, to_client):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))


async def main():
    name = os.environ["PACTGATE_TEST_CERTIFICATES"] + "/localhost"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.crt", f"{name}.key")
    server = await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]), ssl=context)
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
