"""Who may use the console and the gateway: the users file, and the tokens that it has hashes of."""

import hashlib
import re
import secrets
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from runkeel.core.jsontext import Json
from runkeel.core.wire.fields import Id, Name, Strict
from runkeel.errors import RunkeelError
from runkeel.messages.problems import describe
from runkeel.textfiles import read_text

MAX_FILE_BYTES = 1024 * 1024

Role = Literal["viewer", "approver", "service", "caller"]


class BadUsersFile(RunkeelError):
    """The users file cannot be read, or has a mistake in it."""


def new_token() -> str:
    return secrets.token_hex(24)


def hash_token(token: str) -> str:
    """Hash a token. It is long and random, so a fast hash will do, with no limit on guesses."""
    return hashlib.sha256(token.encode()).hexdigest()


def _parse_list_or_all(value: Any) -> Any:
    if value == "all":
        return None
    if not value or not isinstance(value, list):
        raise ValueError("must be a list, such as [one, two], or the word all")
    return value


def _parse_token_hash(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch("[0-9a-fA-F]{64}", value):
        raise ValueError("must be the 64 hex digits that `runkeel console --new-token` prints")
    return value.lower()


# None stands for all.
_Ids = Annotated[tuple[Id, ...] | None, BeforeValidator(_parse_list_or_all)]


class User(Strict):
    """One entry of the users file.

    A `viewer` and an `approver` are people at the console or the gateway. A `service` is a trusted
    back end and a `caller` is an end user, and those two come only through the gateway.
    """

    name: Name
    role: Role
    tenants: _Ids
    agents: _Ids = None
    """The agents that a service or a caller may start."""
    context: Annotated[Json | None, Field(repr=False)] = None
    """The `context` of a caller's runs."""
    token_sha256: Annotated[str | None, BeforeValidator(_parse_token_hash), Field(repr=False)] = (
        None
    )

    @model_validator(mode="after")
    def _fields_fit_the_role(self) -> Self:
        if self.agents is not None and self.may_use_console:
            raise ValueError("agents: only a service or a caller starts runs")
        if self.context is not None and not self.is_end_user:
            raise ValueError("context: only a caller has one")
        return self

    @property
    def may_use_console(self) -> bool:
        return self.role in ("viewer", "approver")

    @property
    def is_end_user(self) -> bool:
        return self.role == "caller"

    @property
    def is_approver(self) -> bool:
        return self.role == "approver"

    def can_see(self, tenant: str) -> bool:
        return self.tenants is None or tenant in self.tenants


def holder_of(token: str, users: Mapping[str, User]) -> User | None:
    """Return the user who has a token, if any does."""
    token_sha256 = hash_token(token.strip())
    return next((user for user in users.values() if user.token_sha256 == token_sha256), None)


class _TextLoader(yaml.BaseLoader):
    """A YAML loader that refuses a repeated key, and reads every value as text.

    The tenants `no` and `007` therefore keep their names.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # With a dash left out, two users would merge, and one would get the other's rights.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value} is given twice for one user: is a '-' missing?"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_users(content: str, *, need_tokens: bool) -> dict[str, User]:
    """Return a file's users by name. A mistake raises a `ValueError` that quotes no line of it."""
    try:
        entries = yaml.load(content, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it is not plain text") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not entries or not isinstance(entries, list):
        raise ValueError("it must be a YAML list of users, each starting with '- name:'")
    users: dict[str, User] = {}
    hashes = set()
    for number, entry in enumerate(entries, 1):
        try:
            user = User.model_validate(entry)
        except ValidationError as error:
            raise ValueError(f"user {number}: {describe(error)}") from None
        if user.name in users:
            raise ValueError(f"user {number}: {user.name!r} is listed twice")
        if need_tokens and user.token_sha256 is None:
            problem = "token_sha256: required; `runkeel console --new-token` makes one"
            raise ValueError(f"user {number}: {problem}")
        if user.token_sha256 and user.token_sha256 in hashes:
            raise ValueError(f"user {number}: token_sha256: another user has the same token")
        users[user.name] = user
        hashes.add(user.token_sha256)
    return users


class UsersFile:
    """The file of named users.

    It is read for each request, so a user is added, limited or removed with no restart.
    """

    def __init__(self, path: Path, *, need_tokens: bool) -> None:
        self._path = path
        self._need_tokens = need_tokens
        self._content: str | None = None
        self._users: dict[str, User] = {}
        self.current_users()  # A bad file stops its service from starting.

    def current_users(self) -> dict[str, User]:
        """Return the users by name, as the file has them now."""
        try:
            content = read_text(self._path, MAX_FILE_BYTES)
            if content != self._content:
                self._users = parse_users(content, need_tokens=self._need_tokens)
                self._content = content
        except (RunkeelError, ValueError) as error:
            # The earlier users are not kept: the edit that broke the file may have removed one.
            cause = error if isinstance(error, RunkeelError) else f"{self._path}: {error}"
            raise BadUsersFile(f"the users file cannot be used: {cause}") from None
        return self._users
