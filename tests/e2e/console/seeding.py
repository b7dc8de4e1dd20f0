"""A week of a small shop's work, to look at: 300 varied runs, with 150 open waits among them.

A real worker makes them, on SQLite, where its clock can be set back and moved on.
"""

import random
from datetime import timedelta
from functools import partial

from runkeel import Agent, Deferred, Fatal, Limits, Schedule, Tenant, tool
from runkeel.core.times import SECOND
from runkeel.store import outages, served_versions
from runkeel.store.outages import OutageReport
from runkeel.store.served_versions import ServedVersion
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.e2e.console import agents
from tests.e2e.console.helpers import png
from tests.support.databases import database_of

TENANTS = ("acme", "globex", "initech")
ITEMS = ("teapot", "desk lamp", "wool blanket", "bicycle pump", "cast-iron pan", "rain jacket")
COMPLAINTS = (
    "My {item} from order {order} arrived broken. Can I have my money back?",
    "Bonjour\u00a0! La commande {order} est arrivée abîmée. Pouvez-vous me rembourser\u00a0?",
    "The {item} in {order} is the wrong colour 😕 and I need it by Friday",
    "سفارش {order} شکسته رسید. می\u200cخواهم پولم را پس بگیرم.",  # noqa: RUF001
    "注文 {order} の商品が壊れていました。返金をお願いします。",
    "I ordered a {item} three weeks ago ({order}) and was charged twice for it. I have written "
    "twice and called once, and nobody has answered. Please refund the second charge today, and "
    "tell me why it happened, or I will ask my bank to do it.",
)
# The runs that end are spread over the week. Those that wait come last, so that none has expired.
ENDED_WAVES, HOURS_BETWEEN_ENDED = 12, 13
WAITING_WAVES, HOURS_BETWEEN_WAITING = 6, 2


@tool(effect="idempotent")
def pay_invoice(invoice: str, cents: int) -> str:
    """Pay a supplier."""
    if cents % 7 == 0:
        raise Fatal("the bank has not confirmed this supplier")
    return f"paid {invoice}"


@tool(effect="idempotent")
def check_stock(item: str) -> Deferred:
    """Ask the warehouse."""
    return Deferred(timeout=timedelta(days=2))


bookkeeper = partial(
    Agent,
    name="bookkeeper",
    model=agents.MODEL,
    tools=[pay_invoice, check_stock],
    limits=Limits(max_steps=10),
)
AGENTS = [
    agents.support,
    agents.planner,
    bookkeeper(version="v1"),
    bookkeeper(version="v2", share=0.3),
]
REPORT = "Sum up yesterday's payments."
THREE_INVOICES = "Pay invoices INV-1, INV-2 and INV-3."
SCHEDULES = [
    Schedule("morning-report", agent="bookkeeper", input=REPORT, cron="0 7 * * *", tenant="acme")
]


class Seeder:
    """Starts runs of each kind, and keeps the script of each by its input."""

    def __init__(self):
        self.random = random.Random(1)
        self.scripts = {REPORT: ["Twelve invoices were paid, for $4,180.00 in all."]}
        self.harness = None
        self.started = 0

    def reply(self, conversation):
        """Return the next reply to the latest input. Each reply has at most one call."""
        return self.scripts[conversation.input][len(conversation.results)]

    async def start(self, input, *replies, agent="support", **options):
        self.scripts[input] = replies
        self.started += 1
        options.setdefault("tenant", self.random.choice(TENANTS))
        options.setdefault("run_id", f"{self.random.getrandbits(128):032x}")
        options.setdefault("metadata", {"channel": self.random.choice(("email", "web", "phone"))})
        return await self.harness.client.submit(agent, input, **options)

    def new_order(self):
        return f"A-{1000 + self.started}", self.random.choice(ITEMS)

    async def enquiry(self, **options):
        order, item = self.new_order()
        await self.start(
            f"Where is the {item} from order {order}?",
            Reply(text="Let me look that up.", calls=[Call("get_order", order_id=order)]),
            f"Your {item} left our warehouse on Monday, and should reach you tomorrow.",
            **options,
        )

    async def runaway(self):
        order, _ = self.new_order()
        looks = [Call("get_order", order_id=f"{order}-{part}") for part in range(3)]
        await self.start(f"Check every part of order {order}.", *looks, limits={"max_steps": 2})

    async def payment(self):
        invoice, cents = f"INV-{7000 + self.started}", self.random.randrange(1000, 90000)
        await self.start(
            f"Pay invoice {invoice}.",
            Call("pay_invoice", invoice=invoice, cents=cents),
            f"{invoice} is paid.",
            agent="bookkeeper",
            tenant="acme",
            batch=f"invoices-{self.started // 60 + 1}",
        )

    async def stock_check(self):
        order, item = self.new_order()
        asks = Call("check_stock", item=item)
        await self.start(f"Is the {item} for {order} in stock?", asks, agent="bookkeeper")

    async def refund(self, **options):
        order, item = self.new_order()
        cents = self.random.randrange(500, 14900)
        await self.start(
            self.random.choice(COMPLAINTS).format(order=order, item=item),
            Reply(text="I am sorry. I will check it.", calls=[Call("get_order", order_id=order)]),
            Call("refund", order_id=order, cents=cents, note=f"The {item} arrived broken"),
            "I have refunded it. The money should be back in three days.",
            **options,
        )

    async def question(self):
        order, item = self.new_order()
        choices = {"enum": ["A new one", "A refund", "A voucher"]}
        ask = Call("ask", question=f"What would you like for the {item}?", schema=choices)
        await self.start(f"Order {order} never came.", ask)

    async def write_off(self):
        order, _ = self.new_order()
        call = Call("write_off", cents=self.random.randrange(10000, 900000))
        await self.start(f"Write off the debt on order {order}.", call, requested_by="collections")

    async def lost_parcel(self):
        order, _ = self.new_order()
        call = Call("send_parcel", address=f"{self.started} Harbour Street")
        await self.start(f"Send a replacement for order {order}.", call)

    async def showpieces(self):
        """Start the runs that `screenshots.py` names, which have the most on their pages."""
        in_chat = {"tenant": "acme", "session_id": "chat-1"}
        photo = await self.harness.upload(png(400, 300), filename="teapot.png", tenant="acme")
        attachments = [
            {"type": "image", "url": photo},
            {"type": "image", "url": "https://example.com/photos/box.png"},
        ]
        await self.enquiry(**in_chat)
        await self.enquiry(**in_chat)
        await self.refund(run_id="refund-1", attachments=attachments, **in_chat)
        tasks = [f"Look up order B-{number}, and say what was paid." for number in (1, 2)]
        self.scripts |= {task: ["A teapot, for $149.00."] for task in tasks}
        await self.start(
            "Write a report on this week's broken orders.",
            Call("write_plan", items=["Look up the orders", "Write the report"]),
            *(Call("clerk", task=task) for task in tasks),
            Call("judge_item", number=1, status="done", judgement="Both were found."),
            Call("write_file", path="report.md", content="# Broken orders"),
            Call("judge_item", number=2, status="done", judgement="It is in report.md."),
            "Two teapots were broken, worth $298.00. The details are in report.md.",
            agent="planner",
            tenant="acme",
            run_id="report-1",
        )
        await self.start(
            THREE_INVOICES,
            Call("pay_invoice", invoice="INV-1", cents=1200),
            Call("pay_invoice", invoice="INV-2", cents=5300),
            Call("pay_invoice", invoice="INV-3", cents=700),
            agent="bookkeeper",
            tenant="acme",
            run_id="payments-1",
        )

    async def operate(self):
        """Do what whoever is on call does: try a failed run again, pause and resume."""
        client, on_call = self.harness.client, {"by": "on-call", "wait": 30}
        gives_up = "INV-1 and INV-2 are paid. The bank has not confirmed the supplier of INV-3."
        self.scripts[THREE_INVOICES] = (*self.scripts[THREE_INVOICES][:2], gives_up)
        await client.what_if("payments-1", "what-if-1", step=2, agent_version="v2", tenant="acme")
        await self.harness.advance(timedelta(seconds=1))
        ended = await client.pause(agent="planner", tenant="*", reason="It loops", **on_call)
        await client.resume(ended, tenant="*", reason="Mended and deployed", **on_call)
        await client.pause(tool="pay_invoice", tenant="acme", reason="It pays twice", **on_call)
        await self.payment()

    async def in_waves(self, weights, count, waves, hours_between):
        kinds = self.random.choices(list(weights), list(weights.values()), k=count)
        for wave in range(waves):
            for start_one in kinds[wave::waves]:
                await start_one()
            await self.harness.advance(timedelta(seconds=1))  # They run before the time passes.
            await self.harness.advance(timedelta(hours=hours_between))


async def seed(sqlite_url, runs=300, waits=150):
    """Fill a database with at least `runs` runs, and `waits` open waits for a person."""
    seeder = Seeder()
    async with Harness(
        AGENTS,
        ScriptedModel(seeder.reply),
        tenants=lambda name: Tenant(budget_usd=5),
        database_url=sqlite_url,
    ) as harness:
        seeder.harness = harness
        hours = ENDED_WAVES * HOURS_BETWEEN_ENDED + WAITING_WAVES * HOURS_BETWEEN_WAITING
        database_of(harness).clock.advance(-(hours * 3600 + 120) * SECOND)
        await harness.restart(schedules=SCHEDULES)
        ending = {seeder.enquiry: 5, seeder.payment: 4, seeder.runaway: 1}
        await seeder.in_waves(ending, runs - waits, ENDED_WAVES, HOURS_BETWEEN_ENDED)
        waiting = {
            seeder.refund: 10,
            seeder.question: 3,
            seeder.write_off: 1,
            seeder.lost_parcel: 1,
        }
        await seeder.in_waves(waiting, waits - 1, WAITING_WAVES, HOURS_BETWEEN_WAITING)
        for start_one in (seeder.stock_check, seeder.stock_check, seeder.enquiry, seeder.runaway):
            await start_one()
        await seeder.showpieces()
        await harness.advance(timedelta(seconds=1))
        await seeder.operate()
        await harness.advance(timedelta(seconds=1))


async def report_as_a_worker(db):
    """Say what only a running worker says: that it serves two versions, and that a model is down.

    The outage lapses in half a minute, so this is repeated for each picture.
    """
    served = [ServedVersion("bookkeeper", "v1", None), ServedVersion("bookkeeper", "v2", 0.3)]
    down = OutageReport("outage", "planner", "large", "llm.example.com", db.clock() - 240 * SECOND)
    async with db.transaction() as connection:
        await served_versions.renew(connection, served, 60 * SECOND)
        await outages.report(connection, "a worker", [down])
