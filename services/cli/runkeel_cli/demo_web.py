"""`runkeel demo support --web`: the example's web application, with the console for its staff."""

import asyncio
from contextlib import AsyncExitStack

from runkeel.serving import bind, serving
from runkeel.worker.settings import Settings
from runkeel_cli.demo import Demo
from runkeel_cli.terminal import print_line


class WebDemo(Demo):
    """A demo that sends no request itself. Its worker is the one inside the application."""

    async def _show(self, stack: AsyncExitStack, settings: Settings, about_the_model: str) -> int:
        # It needs an optional extra, and reads the name of its model as it is imported.
        from runkeel_examples.support_app import build_app

        app = build_app(database_url=settings.database_url)
        await stack.enter_async_context(app.router.lifespan_context(app))
        listener = stack.enter_context(bind("127.0.0.1", 0, "try again"))
        await stack.enter_async_context(serving(app, listener))

        self._print_title(about_the_model)
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print_line(self._screen, "The chat is at ", (link, "bold cyan"))
        await self._start_console(stack, settings.database_url)
        advice = "Ask for a refund in the chat, and approve it in the console. Ctrl-C ends both."
        print_line(self._screen, (advice, "dim"))
        return await asyncio.Future[int]()
