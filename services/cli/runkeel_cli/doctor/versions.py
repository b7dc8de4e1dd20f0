"""How a module divides its runs between versions, and what deploying it would do to open runs."""

from runkeel.core.versions import Rollout
from runkeel.engine.agents import ServedAgents
from runkeel.store import version_figures
from runkeel.store.database import Database
from runkeel_cli.doctor import Finding
from runkeel_cli.terminal import count


async def check(agents: ServedAgents, db: Database | None) -> list[Finding]:
    findings = [Finding("ok", _describe(each)) for each in agents.rollouts.values() if each.shares]
    if db is None:
        return findings
    async with db.read() as connection:
        open_runs = await version_figures.open_runs(connection, tenants=None)
    for (agent, version), number in sorted(open_runs.items()):
        if agent in agents and agents.find(agent, version) is None:
            message = (
                f"{agent}: the module lacks the version {version!r}, which has "
                f"{count(number, 'open run')}. They move to the default once no worker serves it: "
                "to prevent that, keep it with share=0."
            )
            findings.append(Finding("warning", message))
    return findings


def _describe(rollout: Rollout) -> str:
    shares = (f"{share * 100:g}% to {version}" for version, share in sorted(rollout.shares.items()))
    default = rollout.default or "the agent with no version"
    return f"{rollout.agent}: new runs go {', '.join(shares)}, and the rest to {default}."
