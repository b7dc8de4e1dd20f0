"""Who may use the console: the users file, and the tokens that it names by their hash."""

import hashlib
import re
import secrets
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from runkeel.core.wire.fields import Id, Name, Strict
from runkeel.errors import RunkeelError
from runkeel.messages.problems import describe
from runkeel.textfiles import read_text

MAX_FILE_BYTES = 1024 * 1024


class BadUsersFile(RunkeelError):
    """The users file cannot be read, or has a mistake in it."""


def new_token() -> str:
    return secrets.token_hex(24)


def hash_token(token: str) -> str:
    """Hash a token. It is long and random, so a fast hash will do, with no limit on guesses."""
    return hashlib.sha256(token.encode()).hexdigest()


def _parse_tenants(value: Any) -> Any:
    if value == "all":
        return None
    if not value or not isinstance(value, list):
        raise ValueError("must be a list, such as [acme], or the word all")
    return value


def _parse_token_hash(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch("[0-9a-fA-F]{64}", value):
        raise ValueError("must be the 64 hex digits that `runkeel console --new-token` prints")
    return value.lower()


class User(Strict):
    """One entry of the users file. `tenants` is None for a user who may see all of them."""

    name: Name
    role: Literal["viewer", "approver"]
    tenants: Annotated[tuple[Id, ...] | None, BeforeValidator(_parse_tenants)]
    token_sha256: Annotated[str | None, BeforeValidator(_parse_token_hash), Field(repr=False)] = (
        None
    )

    @property
    def is_approver(self) -> bool:
        return self.role == "approver"

    def can_see(self, tenant: str) -> bool:
        return self.tenants is None or tenant in self.tenants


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
        self.current_users()  # A bad file stops the console from starting.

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
