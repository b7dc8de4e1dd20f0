"""The client's methods that settle what a run waits for."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from runkeel.client.base import ClientBase
from runkeel.client.options import Sending, Signing


class DecisionMethods(ClientBase):
    """The part of `Client` that settles approvals, questions, unknown outcomes and deferrals."""

    async def approve(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        arguments: Mapping[str, Any] | None = None,
        comment: str | None = None,
        **how: Unpack[Signing],
    ) -> None:
        """Let a gated call run, with `arguments` in place of its own if they are given."""
        fields = {"run_id": run_id, "approval_id": approval_id, "by": by, "comment": comment}
        await self.send("decide", {**fields, "verdict": "approve", "arguments": arguments}, **how)

    async def reject(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        comment: str | None = None,
        **how: Unpack[Signing],
    ) -> None:
        """Refuse a gated call. The model is told, with the comment, and the run goes on."""
        fields = {"run_id": run_id, "approval_id": approval_id, "by": by, "comment": comment}
        await self.send("decide", {**fields, "verdict": "reject"}, **how)

    async def answer(
        self,
        run_id: str,
        question_id: str,
        answer: Any,
        *,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> None:
        """Answer an agent's question."""
        fields = {"run_id": run_id, "question_id": question_id, "answer": answer, "by": by}
        await self.send("answer", fields, **how)

    async def resolve(
        self,
        run_id: str,
        call_id: str,
        outcome: Literal["done", "retry", "failed"],
        *,
        by: str,
        result: Any = None,
        **how: Unpack[Signing],
    ) -> None:
        """Say what became of a call whose outcome is unknown."""
        fields = {"run_id": run_id, "call_id": call_id, "outcome": outcome, "by": by}
        await self.send("resolve", {**fields, "result": result}, **how)

    async def complete(
        self,
        idempotency_key: str,
        result: Any = None,
        *,
        error: str | None = None,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> None:
        """Give a deferred call its `result`, or an `error` if nothing happened."""
        fields = {"idempotency_key": idempotency_key, "result": result, "error": error, "by": by}
        await self.send("complete", fields, **how)
