"""What JetStream's errors mean, by the codes that the server gives them."""

from nats import errors
from nats.js.errors import APIError, ServiceUnavailableError

NOT_A_CLUSTER = 10074
# No suitable peers, too few resources, and an account whose plan has no such replication.
TOO_FEW_SERVERS = (10005, 10023, 10120)

# Not enabled for the account, or on the server. With no code, nothing listens for the request.
_NOT_ENABLED = (10039, 10076, None)
_DURING_AN_ELECTION = (
    10004,  # The results are incomplete.
    10008,  # The cluster has no leader.
    10009,  # This server is no longer the leader.
    10118,  # The stream is offline.
    10119,  # The consumer is offline.
    10158,  # A message with this id is still being stored.
)


def jetstream_is_off(error: ServiceUnavailableError) -> bool:
    """Return whether the server has no JetStream, as opposed to none that answers just now."""
    return error.err_code in _NOT_ENABLED


def may_be_failover(error: Exception) -> bool:
    """Return whether the client's error is one that the loss of a cluster's server causes."""
    if isinstance(error, APIError):
        return error.err_code in _DURING_AN_ELECTION
    lost = (errors.ConnectionClosedError, errors.NoRespondersError, ConnectionResetError)
    return isinstance(error, lost)
