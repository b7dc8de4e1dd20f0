"""Keeping cookies out of the HTTP clients that all tenants share.

A server sets a cookie for whoever called it, and would take the next caller for the same one.
"""

from http.cookiejar import DefaultCookiePolicy
from typing import Any

import httpx2


class _TakeNone(DefaultCookiePolicy):
    """A policy under which a jar still sends the cookies that it has, and takes no more."""

    def set_ok(self, cookie: Any, request: Any) -> bool:
        return False


def take_no_more_cookies(http: httpx2.AsyncClient) -> None:
    http.cookies.jar.set_policy(_TakeNone())
