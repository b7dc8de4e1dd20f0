"""The client's methods for reading a run as it happens."""

from dataclasses import replace
from typing import Any, Unpack

from runkeel.client.base import ClientBase, run_request
from runkeel.client.encoding import encode_command
from runkeel.client.options import RunOptions
from runkeel.client.queries import RunName, checked
from runkeel.client.run_stream import RunStream, StreamSource
from runkeel.client.stream_position import StreamPosition
from runkeel.core.wire.fields import REPLY_TOKEN
from runkeel.errors import InvalidQuery
from runkeel.messages.catalog import RunCommand
from runkeel.messages.live import token_for_run
from runkeel.messages.reading import read_command


class StreamingMethods(ClientBase):
    """The part of `Client` that yields a run's text, tool calls and events as they come."""

    def stream(
        self,
        agent: str,
        input: Any,
        *,
        output: Any = None,
        timeout: float | None = None,
        **options: Unpack[RunOptions],
    ) -> RunStream:
        """Start a run that streams, and yield its live messages and events up to `run.finished`.

        The command is sent once the stream is entered or iterated. It raises `Rejected` then if a
        worker refuses the command.
        """
        fields = self._with_defaults(run_request(agent, input, options)) | {"stream": True}
        own_token = token_for_run(str(fields["tenant"]), str(fields["run_id"]))
        fields.setdefault("reply_to", own_token)
        body = encode_command(fields)
        command = read_command(RunCommand.name, body).command
        assert isinstance(command, RunCommand)
        source = self._source(command.tenant, command.run_id, command.reply_to or own_token)
        source = replace(source, command=command, command_body=body)
        return RunStream(source, StreamPosition(), output, timeout)

    def follow(
        self,
        run_id: str,
        *,
        after: str | None = None,
        reply_to: str | None = None,
        output: Any = None,
        timeout: float | None = None,
        tenant: str | None = None,
    ) -> RunStream:
        """Yield what a run has said and done so far, and then the rest as it comes.

        `after` is the `position` of an earlier stream. With no database only what comes from now
        on is seen, and `reply_to` has to be given if the run's request named one.
        """
        self._require_open()
        tenant = self._tenant_or_own(tenant)
        checked(RunName, {"tenant": tenant, "run_id": run_id})
        if reply_to is not None and not REPLY_TOKEN.fullmatch(reply_to):
            raise InvalidQuery("reply_to: it must be 1 to 100 letters, digits, _ or -")
        source = self._source(tenant, run_id, reply_to or token_for_run(tenant, run_id))
        return RunStream(source, StreamPosition.parse(after), output, timeout)

    def _source(self, tenant: str, run_id: str, live_token: str) -> StreamSource:
        return StreamSource(
            connections=self._connections,
            listening=self._listening,
            live_listening=self._live_listening,
            tenant=tenant,
            run_id=run_id,
            live_token=live_token,
        )
