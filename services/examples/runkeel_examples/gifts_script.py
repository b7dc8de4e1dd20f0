"""A scripted stand-in for the `gifts` model. It spots known words, and follows the results."""

import re
from typing import Any

from runkeel.testing import Call, Conversation
from runkeel_examples.turn import calls_of

REQUESTS = [
    "A present for a colleague, up to 50 dollars. No alcohol, delivered in the EU. Buy the best."
]
ANSWERS = ["Coffee and hiking. It is for a birthday."]

INTERESTS = r"\b(coffee|tea|hiking|books|cooking|gardening)\b"
OCCASIONS = r"\b(birthday|farewell|housewarming|wedding)\b"
BUDGET = r"(?:\$|\b(?=\d+ dollars))(\d+)"


def script(conversation: Conversation) -> Call | dict[str, Any]:
    """Ask for what is missing, then search, filter, rank and, if the user wants to, buy."""
    calls = calls_of(conversation)
    made = {call.tool: call for call in calls}
    said = " ".join([conversation.input, *(call.result for call in calls if call.tool == "ask")])
    interests, occasions, budgets = (
        list(dict.fromkeys(re.findall(pattern, said.lower())))
        for pattern in (INTERESTS, OCCASIONS, BUDGET)
    )
    needed = {"the interests": interests, "the occasion": occasions, "the budget": budgets}
    if missing := " and ".join(name for name, known in needed.items() if not known):
        if "ask" in made:
            return Call("give_up", reason=f"The script found nothing it knows for {missing}.")
        return Call("ask", question=f"To choose well, I need {missing}. Can you tell me?")

    if calls and calls[-1].failed and calls[-1].tool != "create_checkout":
        return Call("give_up", reason=calls[-1].result)
    if "search_gifts" not in made:
        return Call("search_gifts", interests=interests, budget_usd=int(budgets[-1]))
    prices = {gift["id"]: gift["price_usd"] for gift in made["search_gifts"].value["gifts"]}
    if "filter_gifts" not in made:
        exclude = re.findall(r"\b(?:no|without) (\w+)", said.lower())
        region = next(iter(re.findall(r"\b(US|EU|UK)\b", said)), None)
        return Call("filter_gifts", ids=list(prices), exclude=exclude, region=region)
    if len(kept := made["filter_gifts"].value) < 3:
        return Call("give_up", reason=f"A shortlist needs three gifts, and {len(kept)} fit.")
    if "rank_gifts" not in made:
        return Call("rank_gifts", ids=kept, interests=interests, occasion=occasions[-1])

    ranked, checkout = made["rank_gifts"].value, made.get("create_checkout")
    if checkout is None and re.search(r"\b(buy|order)\b", said.lower()):
        return Call("create_checkout", gift_id=ranked[0]["id"], price_usd=prices[ranked[0]["id"]])
    link = re.search(r"https://\S+", checkout.result) if checkout else None
    return {"gifts": ranked, "checkout": link and link[0]}
