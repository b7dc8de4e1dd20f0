"""Callers that know nothing of runkeel. Each `follow` goes on from where the last one failed."""

import asyncio
import contextlib
import sqlite3

import aio_pika
import nats
from nats.js import api

from tests.support.stock_clients import StockClient, StockNats, StockRabbitMQ, StockRedis


class NatsCaller(StockNats):
    _last = 0

    @contextlib.asynccontextmanager
    async def _connect(self):
        impatient = {
            "allow_reconnect": False,
            "max_reconnect_attempts": 1,
            "reconnect_time_wait": 0,
        }
        async with await nats.connect(self.url, **impatient) as client:
            yield client

    async def backlog(self):
        # After a kill the stream can hold commands again that its consumer knows to be acked.
        async with self._connect() as client:
            [workers] = await client.jetstream().consumers_info(
                f"{self.namespace.upper()}_COMMANDS"
            )
        return workers.num_pending + workers.num_ack_pending

    async def follow(self, see):
        config = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._last + 1,
            ack_policy=api.AckPolicy.NONE,
        )
        async with self._connect() as client:
            subject = f"{self.namespace}.events.>"
            events = await client.jetstream().subscribe(subject, config=config, manual_ack=True)
            while client.is_connected:
                with contextlib.suppress(nats.errors.TimeoutError):
                    message = await events.next_msg(timeout=0.25)
                    see(message.data)
                    self._last = message.metadata.sequence.stream


class RabbitMQCaller(StockRabbitMQ):
    async def follow(self, see):
        async def take(message):
            see(message.body)
            await message.ack()

        async with await aio_pika.connect(self.url) as connection:
            channel = await connection.channel()
            await channel.set_qos(256)
            await (await channel.get_queue(f"{self.namespace}.events")).consume(take)
            while not channel.is_closed:
                await asyncio.sleep(0.1)


class RedisCaller(StockRedis):
    _last = 0

    async def follow(self, see):
        async with self._connect() as client:
            while True:
                stream = {f"{self.namespace}.events": self._last}
                for _, entries in await client.xread(stream, block=250):
                    for number, fields in entries:
                        see(fields[b"data"])
                        self._last = number


class FileCaller(StockClient):
    """With no broker, `url` is the SQLite file's."""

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

    async def follow(self, see):
        sql = "SELECT id, body FROM runkeel_messages WHERE topic = '' AND id > ? ORDER BY id"
        while True:
            for number, body in await asyncio.to_thread(self._execute, sql, [(self._last,)]):
                see(body)
                self._last = number
            await asyncio.sleep(0.02)


CALLERS = {"nats": NatsCaller, "amqp": RabbitMQCaller, "redis": RedisCaller, "sqlite": FileCaller}
