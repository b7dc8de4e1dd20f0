"""The JetStream streams and consumers that runkeel needs, and what makes them unsafe."""

from datetime import datetime

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from runkeel.brokers.adapter import EVENT_RETENTION_SECONDS, REDELIVER_SECONDS
from runkeel.brokers.base import Fault
from runkeel.brokers.nats_errors import NOT_A_CLUSTER, TOO_FEW_SERVERS, jetstream_is_off
from runkeel.logs import log

REPLICAS = 3
NO_JETSTREAM = "JetStream is not available: start nats-server with --jetstream"

WORKERS_NAME = "workers"
WORKERS = api.ConsumerConfig(
    durable_name=WORKERS_NAME,
    deliver_policy=api.DeliverPolicy.ALL,
    ack_policy=api.AckPolicy.EXPLICIT,
    ack_wait=REDELIVER_SECONDS,
    max_deliver=-1,
    # Each worker bounds its own share. The default of 1,000 would be filled by four of them.
    max_ack_pending=-1,
    # With no number of replicas, it has as many as its stream, also after that is edited.
)


def commands(namespace: str) -> api.StreamConfig:
    """Return the stream that keeps each command until it is acknowledged, and no longer."""
    return api.StreamConfig(
        name=f"{namespace.upper()}_COMMANDS",
        subjects=[f"{namespace}.commands.>"],
        retention=api.RetentionPolicy.WORK_QUEUE,
        discard=api.DiscardPolicy.NEW,
        storage=api.StorageType.FILE,
    )


def events(namespace: str) -> api.StreamConfig:
    """Return the stream that keeps events and replies for a while, read or not."""
    # A limit in bytes would reserve that much of the server's disk at once.
    return api.StreamConfig(
        name=f"{namespace.upper()}_EVENTS",
        subjects=[f"{namespace}.events.>", f"{namespace}.replies.>"],
        max_age=EVENT_RETENTION_SECONDS,
        max_msgs=1_000_000,
        duplicate_window=120,
        storage=api.StorageType.FILE,
    )


def listener(namespace: str, since: datetime | None) -> api.ConsumerConfig:
    """Return a temporary consumer of the events from the time `since`, or else from now."""
    return api.ConsumerConfig(
        filter_subject=f"{namespace}.events.>",
        deliver_policy=api.DeliverPolicy.BY_START_TIME if since else api.DeliverPolicy.NEW,
        opt_start_time=since,
        ack_policy=api.AckPolicy.NONE,
        inactive_threshold=30,
        mem_storage=True,
    )


async def ensure(
    jetstream: JetStreamContext,
    stream: api.StreamConfig,
    *consumers: api.ConsumerConfig,
    replicas: int | None,
) -> api.StreamConfig:
    """Create what is missing, and return the stream's settings as the server has them."""
    name = str(stream.name)
    try:
        found = await jetstream.stream_info(name)
    except NotFoundError:
        found = await _create(jetstream, stream, replicas)
    for consumer in consumers:
        try:
            await jetstream.consumer_info(name, str(consumer.durable_name))
        except NotFoundError:
            await jetstream.add_consumer(name, consumer)
    return found.config


async def _create(
    jetstream: JetStreamContext, stream: api.StreamConfig, asked: int | None
) -> api.StreamInfo:
    """Create a stream with the replicas that were asked for, or else with as many as there can be.

    A single server keeps one, whatever was asked for.
    """
    replicas = asked or REPLICAS
    while True:
        try:
            created = await jetstream.add_stream(stream.evolve(num_replicas=replicas))
            break
        except APIError as error:
            if error.err_code == NOT_A_CLUSTER:
                return await jetstream.add_stream(stream)
            if error.err_code not in TOO_FEW_SERVERS or replicas == 1:
                raise
            if asked:
                raise LookupError(
                    f"it cannot keep {asked} replicas of {stream.name} ({error.description}): "
                    "start all of the cluster's servers, or lower ?replicas= in the URL"
                ) from None
            replicas -= 1
    if not asked and replicas < REPLICAS:
        log.warning(
            f"the cluster cannot keep {REPLICAS} replicas of a stream, so it has fewer",
            stream=stream.name,
            replicas=replicas,
        )
    return created


async def diagnose(client: Client, namespace: str) -> list[Fault]:
    """Return each stream that is missing, and each setting that could lose messages."""
    jetstream = client.jetstream()
    problems = []
    queue = commands(namespace)
    for wanted in (queue, events(namespace)):
        try:
            found = await jetstream.stream_info(str(wanted.name))
        except NotFoundError:
            problems.append(Fault(f"The stream {wanted.name} is missing: run `runkeel migrate`."))
            continue
        except ServiceUnavailableError as error:
            if jetstream_is_off(error):
                return [Fault(f"{NO_JETSTREAM}.")]
            raise
        faults = _stream_faults(found, wanted)
        if wanted is queue:
            faults += await _queue_faults(jetstream, found.config)
        problems += [Fault(f"The stream {wanted.name} {fault}.") for fault in faults]
    return problems


def _stream_faults(found: api.StreamInfo, wanted: api.StreamConfig) -> list[str]:
    """Return what is wrong with either stream, each as the end of a sentence about it."""
    config = found.config
    faults = []
    for subject in wanted.subjects or ():
        if not {subject, subject.replace(">", "*")} & set(config.subjects or ()):
            faults.append(f"does not take {subject}: add that subject")
    if config.storage == api.StorageType.MEMORY:
        faults.append("is lost in a restart: create it again with file storage")
    replicas = config.num_replicas or 1
    if found.cluster and found.cluster.name and replicas < REPLICAS:
        harm = "can be lost" if replicas == 1 else "stops"
        faults.append(
            f"{harm} with one server of the cluster: give it {REPLICAS} replicas, "
            f"as with `nats stream edit {wanted.name} --replicas {REPLICAS}`"
        )
    bounded = config.max_age or _has_size_limit(config)
    if config.retention == api.RetentionPolicy.LIMITS and not bounded:
        faults.append("grows without bound: set a maximum age")
    return faults


async def _queue_faults(jetstream: JetStreamContext, config: api.StreamConfig) -> list[str]:
    """Return the ways in which the stream of commands could drop one that is not yet served."""
    faults = []
    if config.max_age or (_has_size_limit(config) and config.discard == api.DiscardPolicy.OLD):
        faults.append("can drop waiting commands: remove its maximum age and set discard to new")
    try:
        workers = await jetstream.consumer_info(str(config.name), WORKERS_NAME)
    except NotFoundError:
        return [*faults, "has no consumer for the workers: run `runkeel migrate`"]
    if (workers.config.max_deliver or 0) > 0:
        faults.append("gives up on a command: set the consumer's max_deliver to -1")
    if 0 < (workers.config.num_replicas or 0) < (config.num_replicas or 1):
        faults.append("stops with one server of the cluster: set the consumer's num_replicas to 0")
    return faults


def _has_size_limit(config: api.StreamConfig) -> bool:
    return max(config.max_msgs or 0, config.max_bytes or 0, config.max_msgs_per_subject) > 0
