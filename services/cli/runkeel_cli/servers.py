"""What `runkeel console` and `runkeel gateway` share."""

from contextlib import AbstractAsyncContextManager, suppress


def print_new_token() -> None:
    from runkeel import users

    token = users.new_token()
    print(f"Give the person this token: {token}")
    print("Add this to their entry in the users file:")
    print(f"  token_sha256: {users.hash_token(token)}")


def serve_until_stopped(server: AbstractAsyncContextManager[str], label: str) -> None:
    """Enter a server, print the address that it yields, and leave it at SIGTERM or Ctrl-C."""
    import asyncio
    import signal

    from runkeel.worker.settings import read_settings
    from runkeel_worker import logs

    async def serve() -> None:
        async with server as address:
            stop = asyncio.Event()
            with suppress(NotImplementedError):  # Windows has only Ctrl-C.
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
            print(f"{label}: {address}", flush=True)
            await stop.wait()

    logs.configure(read_settings())
    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
