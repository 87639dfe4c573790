"""Forwards one loopback port to another, and delays each request: PORT TARGET_PORT SECONDS."""

import asyncio
import contextlib
import sys

METHODS = (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")


async def forward(reader, writer, delay):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            if delay and data.startswith(METHODS):
                await asyncio.sleep(delay)
            writer.write(data)
            await writer.drain()


async def main(port, target, delay):
    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target, limit=1 << 20)
        await asyncio.gather(
            forward(from_client, to_server, delay), forward(from_server, to_client, 0)
        )

    server = await asyncio.start_server(connect, "127.0.0.1", port, limit=1 << 20)
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
