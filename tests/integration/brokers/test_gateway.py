"""A chat through the gateway, on each broker and in embedded mode."""

from runkeel import Client, Worker
from runkeel.testing import ScriptedModel
from tests.integration.ag_ui import agents
from tests.integration.ag_ui.chat_client import ChatClient, resolved
from tests.integration.gateway.rig import Http, Shops, error_of, expect, gateway_with


async def test_a_chat_streams_waits_for_an_approval_and_is_told_of_a_refusal(
    everywhere, tmp_path, monkeypatch
):
    shops = Shops(tmp_path / "users.yaml")

    async def scenario(site):
        settings = {**site.where, "database_url": site.database_url}
        async with (
            Worker(agents.AGENTS, grace_seconds=0, **settings),
            Client(**settings) as client,
            gateway_with(shops.users_file, client) as url,
            Http(url, "alice") as alice,
            Http(url, "bob") as bob,
            Http(url, "lead") as lead,
        ):
            chat = ChatClient(alice)
            async with chat.write("pause").reading() as events:
                await chat.read_until(events, lambda: chat.texts[-1] == "Before, ")

            assert await chat.say("refund") == "interrupt"
            [interrupt] = chat.interrupts
            run_id = interrupt["metadata"]["runkeel"]["run_id"]
            yes = {"run_id": run_id, "approval_id": interrupt["id"], "verdict": "approve"}
            expect(200, await lead.command("decide", **yes))
            assert await chat.run(resolved(interrupt)) == "success"
            assert chat.texts == ["pause", "refund", "Let me ask.", "Done: 10 euros"]
            assert (await alice.all_events(run_id))[-1].name == "run.finished"

            assert error_of(await bob.post_run(session_id=chat.thread_id)) == (403, "not_allowed")

    agents.resumed.clear()  # So the first reply is never complete, and its text can only be live.
    with ScriptedModel(agents.script).serve() as model_url:
        monkeypatch.setenv("OPENAI_BASE_URL", model_url)
        await everywhere(scenario)
