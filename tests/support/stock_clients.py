"""Each broker's ordinary client, used as a program that knows nothing of runkeel would use it.

All four have one shape. `events()` and `replies(token)` return every body so far, from the start;
`backlog()` counts the `run` commands that the broker still holds for the workers. `live(token)` is
a context that yields a list, which fills with the bodies of live messages.
"""

import asyncio
import contextlib

import aio_pika
import nats
import redis.asyncio
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition


class StockClient:
    """What the four clients share: a broker's URL and a namespace."""

    def __init__(self, url: str, namespace: str):
        self.url = url
        self.namespace = namespace

    async def expect_replies(self, token: str):
        """Do whatever a caller must do before it names `token` as its `reply_to`."""


@contextlib.asynccontextmanager
async def _collecting(receive):
    """Yield a list, and add to it what `receive` returns, for a client that has to be polled."""
    bodies, done = [], asyncio.Event()

    async def collect():
        while not done.is_set():
            bodies.extend(await receive())

    collecting = asyncio.create_task(collect())
    try:
        yield bodies
    finally:
        done.set()
        await collecting


class StockNats(StockClient):
    """A caller that uses only nats-py."""

    @contextlib.asynccontextmanager
    async def _connect(self):
        async with await nats.connect(self.url, allow_reconnect=False) as client:
            yield client

    async def publish(self, command: str, *bodies: bytes, headers: dict | None = None):
        async with self._connect() as client:
            for body in bodies:
                subject = f"{self.namespace}.commands.{command}"
                await client.jetstream().publish(subject, body, headers=headers)

    async def events(self):
        return await self._read(f"{self.namespace}.events.")

    async def replies(self, token: str):
        return await self._read(f"{self.namespace}.replies.{token}")

    @contextlib.asynccontextmanager
    async def live(self, token: str):
        bodies = []

        async def take(message):
            bodies.append(message.data)

        async with self._connect() as client:
            await client.subscribe(f"{self.namespace}.live.{token}", cb=take)
            await client.jetstream().account_info()  # Its answer comes after the subscription.
            yield bodies

    async def _read(self, prefix):
        async with self._connect() as client:
            jetstream, stream = client.jetstream(), f"{self.namespace.upper()}_EVENTS"
            last = (await jetstream.stream_info(stream)).state.last_seq
            stored = [await jetstream.get_msg(stream, number + 1) for number in range(last)]
        return [
            message.data
            for message in stored
            if message.subject == prefix
            or (prefix[-1] == "." and message.subject.startswith(prefix))
        ]

    async def backlog(self):
        async with self._connect() as client:
            info = await client.jetstream().stream_info(f"{self.namespace.upper()}_COMMANDS")
        return info.state.messages

    async def delete_everything(self):
        async with self._connect() as client:
            for kind in ("COMMANDS", "EVENTS"):
                await client.jetstream().delete_stream(f"{self.namespace.upper()}_{kind}")


class StockRabbitMQ(StockClient):
    """A caller that uses only aio-pika."""

    def __init__(self, url: str, namespace: str):
        super().__init__(url, namespace)
        self._taken = {}

    @contextlib.asynccontextmanager
    async def _connect(self):
        async with await aio_pika.connect(self.url) as connection:
            yield await connection.channel(on_return_raises=True)

    async def publish(self, command: str, *bodies: bytes, headers: dict | None = None):
        async with self._connect() as channel:
            exchange = await channel.get_exchange(self.namespace)
            key = f"{self.namespace}.commands.{command}"
            messages = [
                aio_pika.Message(body, headers=headers, content_type="application/json")
                for body in bodies
            ]
            await asyncio.gather(*(exchange.publish(message, key) for message in messages))

    async def events(self):
        return await self._read(f"{self.namespace}.events")

    async def expect_replies(self, token: str):
        name = f"{self.namespace}.replies.{token}"
        async with self._connect() as channel:
            await (await channel.declare_queue(name, durable=True)).bind(self.namespace, name)

    async def replies(self, token: str):
        return await self._read(f"{self.namespace}.replies.{token}")

    @contextlib.asynccontextmanager
    async def live(self, token: str):
        bodies = []

        async def take(message):
            bodies.append(message.body)

        async with self._connect() as channel:
            queue = await channel.declare_queue(exclusive=True)
            await queue.bind(self.namespace, f"{self.namespace}.live.{token}")
            await queue.consume(take, no_ack=True)
            yield bodies

    async def _read(self, name):
        taken = self._taken.setdefault(name, [])
        async with self._connect() as channel:
            queue = await channel.get_queue(name)
            while message := await queue.get(no_ack=True, fail=False):
                taken.append(message.body)
        return list(taken)

    async def backlog(self):
        """AMQP counts only the commands that no worker holds at this moment."""
        async with self._connect() as channel:
            queue = await channel.declare_queue(f"{self.namespace}.commands", passive=True)
        return queue.declaration_result.message_count

    async def delete_everything(self):
        async with self._connect() as channel:
            await channel.exchange_delete(self.namespace)
            for kind in ("events", "commands"):
                await channel.queue_delete(f"{self.namespace}.{kind}")


class StockRedis(StockClient):
    """A caller that uses only redis-py."""

    def _connect(self):
        return redis.asyncio.from_url(self.url)

    async def publish(self, command: str, *bodies: bytes, headers: dict | None = None):
        async with self._connect() as client, client.pipeline() as pipeline:
            for body in bodies:
                pipeline.xadd(
                    f"{self.namespace}.commands.{command}", {"data": body, **(headers or {})}
                )
            await pipeline.execute()

    async def events(self):
        return await self._read(f"{self.namespace}.events")

    async def replies(self, token: str):
        return await self._read(f"{self.namespace}.replies.{token}")

    @contextlib.asynccontextmanager
    async def live(self, token: str):
        async with self._connect() as client, client.pubsub() as pubsub:
            await pubsub.subscribe(f"{self.namespace}.live.{token}")
            await pubsub.get_message(timeout=30)  # The confirmation.

            async def receive():
                message = await pubsub.get_message(timeout=0.1)
                return [message["data"]] if message else []

            async with _collecting(receive) as bodies:
                yield bodies

    async def _read(self, stream):
        async with self._connect() as client:
            return [fields[b"data"] for _, fields in await client.xrange(stream)]

    async def backlog(self):
        async with self._connect() as client:
            return await client.xlen(f"{self.namespace}.commands.run")

    async def delete_everything(self):
        async with self._connect() as client:
            await client.delete(*await client.keys(f"{self.namespace}.*"))


class StockKafka(StockClient):
    """A caller that uses only confluent-kafka."""

    @property
    def _config(self):
        servers = self.url.removeprefix("kafka://")
        return {"bootstrap.servers": servers, "enable.metrics.push": False, "log_level": 0}

    async def publish(self, command: str, *bodies: bytes, headers: dict | None = None):
        producer, errors = Producer({**self._config, "enable.idempotence": True}), []
        for body in bodies:
            producer.produce(
                f"{self.namespace}.commands.{command}",
                body,
                partition=0,
                headers=headers or {},
                on_delivery=lambda error, _: errors.append(error),
            )
        await asyncio.to_thread(producer.flush, 30)
        assert errors == [None] * len(bodies)

    async def events(self):
        return await asyncio.to_thread(self._read, f"{self.namespace}.events")

    async def replies(self, token: str):
        return await asyncio.to_thread(self._read, f"{self.namespace}.replies.{token}")

    @contextlib.asynccontextmanager
    async def live(self, token: str):
        with self._open(f"{self.namespace}.live.{token}", "stock") as (consumer, partitions, _):
            consumer.assign(partitions)

            async def receive():
                messages = await asyncio.to_thread(consumer.consume, 1000, 0.05)
                return [message.value() for message in messages]

            async with _collecting(receive) as bodies:
                yield bodies

    async def backlog(self):
        return await asyncio.to_thread(self._lag, f"{self.namespace}.commands.run")

    @contextlib.contextmanager
    def _open(self, topic, group):
        config = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        with contextlib.closing(Consumer(self._config | config)) as consumer:
            numbers = consumer.list_topics(topic, 30).topics[topic].partitions
            partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers]
            spans = [consumer.get_watermark_offsets(partition, 30) for partition in partitions]
            yield consumer, partitions, spans

    def _read(self, topic):
        with self._open(topic, "stock") as (consumer, partitions, spans):
            count = sum(end - start for start, end in spans)
            consumer.assign(partitions)
            return [message.value() for message in consumer.consume(count, 30)] if count else []

    def _lag(self, topic):
        with self._open(topic, f"{self.namespace}.workers") as (consumer, partitions, spans):
            committed = consumer.committed(partitions, 30)
        return sum(end for _, end in spans) - sum(max(each.offset, 0) for each in committed)


STOCK_CLIENTS = {
    "nats": StockNats,
    "rabbitmq": StockRabbitMQ,
    "redis": StockRedis,
    "kafka": StockKafka,
}
