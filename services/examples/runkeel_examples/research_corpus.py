"""A few documents about invented wind farms, and a word search over them."""

import re

from pydantic import BaseModel


class Document(BaseModel):
    """A short text, and the link under which it is cited."""

    link: str
    text: str


DOCUMENTS = [
    Document(link=f"https://energy.example.com/{path}", text=text)
    for path, text in {
        "northreach/report": "The annual output of the Northreach wind farm is 412 GWh.",
        "northreach/site": "Northreach has 30 turbines and a rated capacity of 120 MW.",
        "northreach/wind": "Strong winters give Northreach a capacity factor of 39 percent.",
        "saltmarsh/site": "Saltmarsh has 16 turbines and a rated capacity of 80 MW.",
        "saltmarsh/survey": "A survey puts the capacity factor of Saltmarsh at 35 percent.",
        "highfell/report": "The annual output of the Highfell wind farm is 148 GWh.",
        "highfell/site": "Highfell has 18 turbines and a rated capacity of 54 MW.",
        "greywater/news": "Building at Greywater has not begun, and no figures are published.",
        "guides/estimates": "Energy in a year is capacity times capacity factor times 8760 hours.",
    }.items()
]

_COMMON = {"a", "an", "and", "at", "farm", "in", "is", "of", "the", "what", "wind"}


def search(query: str, limit: int = 3) -> list[Document]:
    """Return the documents that share the most words with the query."""
    wanted = _words(query)
    shared = [(len(wanted & _words(document.text)), document) for document in DOCUMENTS]
    best = sorted(shared, key=lambda pair: -pair[0])[:limit]
    return [document for count, document in best if count]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - _COMMON
