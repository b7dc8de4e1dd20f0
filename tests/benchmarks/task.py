"""The work that every system does: one prompt, one tool, and an answer that can be checked."""

import json
import random
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache

MODEL = "gpt-5.4-mini"  # A name with a known price, so that runkeel has to work out every cost.
INSTRUCTIONS = "You are a careful assistant. Use the lookup tool, then answer."
MAX_STEPS = 200
MANY_TENANTS = 3000
NEW_TENANTS = 5
SCHEDULES = 1000


@dataclass(frozen=True)
class Task:
    """What the model is to do. It travels in the prompt, so the model server keeps no state."""

    steps: int = 5  # Model calls. Each but the last asks for one lookup.
    delay: float = 0  # Seconds that each model call takes.
    hold: tuple[int, ...] = ()  # Steps whose replies wait until the benchmark releases them.

    @property
    def prompt(self) -> str:
        return f"Look up every key and report. {json.dumps(asdict(self))}"

    @property
    def answer(self) -> str:
        return checksum(record(f"k{step}") for step in range(1, self.steps))


@dataclass(frozen=True)
class Story:
    """A reply of one step that the model streams, a token in each chunk."""

    tokens: int
    delay: float = 0.2  # Seconds to the first token.
    per_second: int = 50

    @property
    def prompt(self) -> str:
        return f"Tell a story. {json.dumps(asdict(self))}"

    @property
    def answer(self) -> str:
        return "".join(map(token, range(self.tokens)))

    @property
    def seconds(self) -> float:
        """How long the model takes to its last token."""
        return self.delay + (self.tokens - 1) / self.per_second


@dataclass(frozen=True)
class Letter:
    """The model calls `send_mail` once, and answers with whatever the tool returned."""

    to: str

    @property
    def prompt(self) -> str:
        return f"Send a mail. {json.dumps(asdict(self))}"


def token(number: int) -> str:
    return f"{number % 1000:03} "


@cache
def read_task(prompt: str) -> Task | Story | Letter:
    kind = {"Look": Task, "Tell": Story, "Send": Letter}[prompt.split()[0]]
    return kind(**json.loads(prompt[prompt.index("{") :]))


@cache
def record(key: str) -> str:
    """1 KB of made-up words, different for each key so that it does not compress to nothing."""
    rng = random.Random(key)
    syllables = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"]
    return " ".join("".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(400))[:1024]


def checksum(records: Iterable[str]) -> str:
    """The final answer. A system that loses, repeats or reorders history gets another one."""
    return f"done {zlib.crc32(''.join(records).encode()):08x}"
