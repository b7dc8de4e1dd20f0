"""librdkafka's mock cluster: the Kafka protocol on loopback, with no disk behind it."""

import ctypes
import os
from ctypes import c_char_p, c_int, c_int16, c_size_t, c_void_p

from confluent_kafka import cimpl
from confluent_kafka.admin import AdminClient, NewTopic

from runkeel.messages.catalog import COMMAND_NAMES

_BROKER_ID = 1
_PARTITIONS = 2
_REPLICAS = 1
# The numbers of some requests in Kafka's protocol.
FETCH, OFFSET_FETCH, FIND_COORDINATOR, JOIN_GROUP = 1, 9, 10, 11

# The mock's controls are in the C library that confluent-kafka bundles, but not in its Python API.
_library = ctypes.CDLL(cimpl.__file__)


def _function(name, result, *arguments):
    """Return a function of librdkafka, given the C types of its result and arguments."""
    return ctypes.CFUNCTYPE(result, *arguments)((f"rd_kafka_{name}", _library))


_new_config = _function("conf_new", c_void_p)
_configure = _function("conf_set", c_int, c_void_p, c_char_p, c_char_p, c_char_p, c_size_t)
_new_client = _function("new", c_void_p, c_int, c_void_p, c_char_p, c_size_t)
_destroy_client = _function("destroy", None, c_void_p)
_new_cluster = _function("mock_cluster_new", c_void_p, c_void_p, c_int)
_destroy_cluster = _function("mock_cluster_destroy", None, c_void_p)
_address = _function("mock_cluster_bootstraps", c_char_p, c_void_p)
_set_down = _function("mock_broker_set_down", c_int, c_void_p, c_int)
_set_up = _function("mock_broker_set_up", c_int, c_void_p, c_int)
_create_topic = _function("mock_topic_create", c_int, c_void_p, c_char_p, c_int, c_int)
_set_topic_error = _function("mock_topic_set_error", None, c_void_p, c_char_p, c_int)
_push_errors = _function(
    "mock_push_request_errors_array", None, c_void_p, c_int16, c_size_t, c_void_p
)
_clear_errors = _function("mock_clear_request_errors", None, c_void_p, c_int16)
_set_join_delay = _function("mock_group_initial_rebalance_delay_ms", None, c_void_p, c_int)


class KafkaMock:
    """A one-broker mock cluster, with the same controls as the real servers.

    With TEST_KAFKA_URL set, it stands for that real cluster, which it cannot stop.
    """

    def __init__(self, *, always_mock: bool = False):
        self.url = None if always_mock else os.environ.get("TEST_KAFKA_URL")
        self.real = bool(self.url)
        self._cluster = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        if self._cluster:
            _set_up(self._cluster, _BROKER_ID)
        elif not self.real:
            config, error = _new_config(), ctypes.create_string_buffer(512)
            _configure(config, b"log_level", b"3", error, len(error))
            self._client = _new_client(0, config, error, len(error))
            self._cluster = _new_cluster(self._client, 1)
            _set_join_delay(self._cluster, 100)
            self.url = f"kafka://{_address(self._cluster).decode()}"
        return self

    def create_topics(self, namespace: str, *replies: str):
        """Call this before `runkeel migrate`: the mock takes no request to create a topic.

        A real cluster is left to runkeel, except for the topics of tokens, which callers create.
        """
        names = [f"{namespace}.{kind}.{token}" for token in replies for kind in ("replies", "live")]
        if self.real:
            admin = AdminClient({"bootstrap.servers": self.url.removeprefix("kafka://")})
            for name in names:
                admin.create_topics([NewTopic(name, 1, -1)])[name].result()
            return
        names += [
            f"{namespace}.events",
            f"{namespace}.live",
            *(f"{namespace}.commands.{name}" for name in COMMAND_NAMES),
        ]
        for name in names:
            _create_topic(self._cluster, name.encode(), _PARTITIONS, _REPLICAS)

    def refuse(self, request: int, error_code: int):
        """Answer one kind of request with an error, until `allow`."""
        codes = (c_int * 10_000)(*[error_code] * 10_000)
        _push_errors(self._cluster, request, len(codes), codes)

    def allow(self, request: int):
        _clear_errors(self._cluster, request)

    def refuse_topic(self, name: str, error_code: int):
        """Answer any question about a topic with an error."""
        _set_topic_error(self._cluster, name.encode(), error_code)

    def stop(self):
        if self.real:
            raise RuntimeError("the cluster named by TEST_KAFKA_URL cannot be stopped from here")
        _set_down(self._cluster, _BROKER_ID)

    kill = stop

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        if self._cluster:
            _destroy_cluster(self._cluster)
            _destroy_client(self._client)
            self._cluster = None
