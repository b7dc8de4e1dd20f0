"""The two ways to learn who a request comes from: the host application's login, or a token."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Depends
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError

from runkeel.errors import DefinitionError
from runkeel.messages.problems import describe
from runkeel.messages.reading import Rejected
from runkeel.users import BadUsersFile, User, UsersFile, holder_of

_PATH_PARAMETERS = ("run_id", "session_id", "name")


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Whom an application's own login has let in.

    Args:
        tenant: The one tenant that they act in.
        name: An id that no other person of the tenant has, or will have. It is the `requested_by`
            and the `data_subject` of their runs, and so decides what is theirs.
        agents: The names of the agents that they may start.
        context: The `context` of their runs, which they never see.
        role: `service` is for a trusted back end, which reaches all of the tenant's runs.
    """

    tenant: str
    name: str
    agents: Collection[str]
    context: Mapping[str, Any] | None = None
    role: Literal["caller", "service"] = "caller"

    def __post_init__(self) -> None:
        if isinstance(self.agents, str):
            raise DefinitionError("agents: give a list of names")
        if self.role not in ("caller", "service"):
            raise DefinitionError("role: it is 'caller' or 'service'")
        _as_user(self)


@dataclass(frozen=True)
class Login:
    """A user who has been let in."""

    user: User
    # Whether a request that is still open would be let in again, with the same rights.
    still_holds: Callable[[], bool] = lambda: True


LoginDependency = Callable[..., Awaitable[Login]]


def host_login(login: Callable[..., Any]) -> LoginDependency:
    """Return the dependency that lets in the `Caller` whom the application's own one returns."""
    _refuse_path_parameters(APIRoute("/", login, response_model=None).dependant)

    async def log_in(caller: Annotated[Any, Depends(login)]) -> Login:
        if caller is None:
            raise Rejected("unauthorized", "log in first")
        if not isinstance(caller, Caller):
            raise TypeError(f"the login returned a {type(caller).__name__}, and not a Caller")
        return Login(_as_user(caller))

    return log_in


def token_login(file: UsersFile) -> LoginDependency:
    """Return the dependency that lets in the users of a file, by their bearer tokens."""
    bearer = HTTPBearer(auto_error=False, description="A token of the users file.")

    async def log_in(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
    ) -> Login:
        if given is None:
            raise Rejected("unauthorized", "send the header Authorization: Bearer TOKEN")
        user = holder_of(given.credentials, file.current_users())
        if user is None:
            raise Rejected("unauthorized", "no user has this token")
        return Login(user, partial(_is_listed, user, file))

    return log_in


def _refuse_path_parameters(login: Dependant) -> None:
    """FastAPI would fill a login's `session_id` from the path, and not from its cookie."""
    for parameter in (*login.cookie_params, *login.header_params, *login.query_params):
        if parameter.name in _PATH_PARAMETERS:
            raise DefinitionError(
                f"the login's parameter {parameter.name!r} has the name of a part of the gateway's "
                f"paths: rename it, and give it alias={parameter.alias!r}"
            )
    for inner in login.dependencies:
        _refuse_path_parameters(inner)


def _is_listed(user: User, file: UsersFile) -> bool:
    try:
        return file.current_users().get(user.name) == user
    except BadUsersFile:  # The edit that broke the file may have removed them.
        return False


def _as_user(caller: Caller) -> User:
    entry = {
        "name": caller.name,
        "role": caller.role,
        "tenants": [caller.tenant],
        "context": caller.context,
    }
    try:
        user = User.model_validate(entry)
    except ValidationError as error:
        raise DefinitionError(describe(error)) from None
    # Set apart, because no agent at all may be open to them, which a file has no need to say.
    return user.model_copy(update={"agents": tuple(caller.agents)})
