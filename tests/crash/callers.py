"""Callers that know nothing of runkeel.

`follow` passes each event to a function until the connection fails. The next `follow` goes on from
where the last one stopped.
"""

import asyncio
import contextlib
import itertools
import sqlite3

import aio_pika
import nats
from nats.js import api

from tests.support.stock_clients import StockClient, StockNats, StockRabbitMQ, StockRedis

_LONGEST_SILENCE_SECONDS = 1


class NatsCaller(StockNats):
    """A caller on NATS, which gives up on a broken connection at once so that it is made again."""

    _last = 0

    @contextlib.asynccontextmanager
    async def _connect(self):
        impatient = {
            "allow_reconnect": False,
            "max_reconnect_attempts": 1,
            "reconnect_time_wait": 0,
        }
        servers = [f"nats://{host}" for host in self.url.removeprefix("nats://").split(",")]
        async with await nats.connect(servers, **impatient) as client:
            yield client

    async def backlog(self):
        # After a kill the stream can hold commands again that its consumer knows to be acked.
        async with self._connect() as client:
            [workers] = await client.jetstream().consumers_info(
                f"{self.namespace.upper()}_COMMANDS"
            )
        return workers.num_pending + workers.num_ack_pending

    async def follow(self, on_event):
        config = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._last + 1,
            ack_policy=api.AckPolicy.NONE,
        )
        async with self._connect() as client:
            subject = f"{self.namespace}.events.>"
            events = await client.jetstream().subscribe(subject, config=config, manual_ack=True)
            # In a cluster the consumer can die with another node, or lose messages on the way,
            # while this connection stays open. So silence raises, and a gap ends the loop.
            for expected in itertools.count(1):
                message = await events.next_msg(timeout=_LONGEST_SILENCE_SECONDS)
                if message.metadata.sequence.consumer != expected:
                    return
                on_event(message.data)
                self._last = message.metadata.sequence.stream


class RabbitMQCaller(StockRabbitMQ):
    """A caller on RabbitMQ, which reads the durable queue of events."""

    async def follow(self, on_event):
        async def take(message):
            on_event(message.body)
            await message.ack()

        async with await aio_pika.connect(self.url) as connection:
            channel = await connection.channel()
            await channel.set_qos(256)
            await (await channel.get_queue(f"{self.namespace}.events")).consume(take)
            while not channel.is_closed:
                await asyncio.sleep(0.1)


class RedisCaller(StockRedis):
    """A caller on Redis, which reads the stream of events."""

    _last = 0

    async def follow(self, on_event):
        async with self._connect() as client:
            while True:
                stream = {f"{self.namespace}.events": self._last}
                for _, entries in await client.xread(stream, block=250):
                    for number, fields in entries:
                        on_event(fields[b"data"])
                        self._last = number


class FileCaller(StockClient):
    """A caller with no broker, which uses the table of messages. `url` is the SQLite file's."""

    _last = 0

    def _execute(self, sql, rows):
        path = self.url.removeprefix("sqlite:///")
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            return [found for row in rows for found in connection.execute(sql, row)]

    async def publish(self, command, *bodies):
        sql = "INSERT INTO runkeel_messages (topic, body, due_at) VALUES (?, ?, 0)"
        await asyncio.to_thread(self._execute, sql, [(command, body) for body in bodies])

    async def backlog(self):
        sql = "SELECT id FROM runkeel_messages WHERE topic != ''"
        return len(await asyncio.to_thread(self._execute, sql, [()]))

    async def follow(self, on_event):
        sql = "SELECT id, body FROM runkeel_messages WHERE topic = '' AND id > ? ORDER BY id"
        while True:
            for number, body in await asyncio.to_thread(self._execute, sql, [(self._last,)]):
                on_event(body)
                self._last = number
            await asyncio.sleep(0.02)


CALLERS = {"nats": NatsCaller, "amqp": RabbitMQCaller, "redis": RedisCaller, "sqlite": FileCaller}
