"""An agent that is shown photos, and what its model was sent."""

import base64
import random
import re

from runkeel import Agent, Model, Price, tool
from runkeel.core.jsontext import dumps


@tool
def look_up() -> str:
    """Look the claim up."""
    return "found"


@tool(approval=True)
def pay() -> str:
    """Pay the claim."""
    return "paid"


def assessor(**model_options):
    model = Model("scripted", price=Price(input=1, output=2), retries=0, **model_options)
    return Agent(name="assessor", model=model, tools=[look_up, pay])


def photo(size=1000, seed=0):
    return random.Random(seed).randbytes(size)


def image(url):
    return {"type": "image", "url": url}


def shown(request):
    """Return the content of each attachment in a request to the model, on either API."""
    return [base64.b64decode(each) for each in re.findall(r';base64,([^"]*)', dumps(request.body))]


async def stored_urls(db):
    async with db.read() as connection:
        rows = await connection.exec_driver_sql("SELECT url FROM runkeel_uploads")
        return {url for (url,) in rows}


agent = assessor()  # For a worker that serves this module.
