import asyncio
import json
import re
import subprocess

import httpx2
import pytest
import yaml

from runkeel import Client
from runkeel.core import entries
from tests.integration.monitoring import rig, shop
from tests.support.databases import migrate
from tests.support.forks import ForkedWorker
from tests.support.network import HOST
from tests.support.programs import find
from tests.support.server import Server
from tests.support.workers import ROOT, eventually

CONFIG = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/runkeel.json").read_text())
PANELS = {p["title"]: [t["expr"] for t in p.get("targets", ())] for p in DASHBOARD["panels"]}
VARIABLES = {"$job": "runkeel", "$agent": ".*", "$__rate_interval": "10m", "$__range": "1h"}


class Prometheus(Server):
    """With the configuration that Compose uses, but told where the workers are."""

    def __init__(self, workers):
        super().__init__()
        config = yaml.safe_load((CONFIG / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(CONFIG / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        targets = [worker.url.removeprefix("http://") for worker in workers]
        # On Kubernetes the operator adds this label, which the autoscaler's query needs.
        job["static_configs"] = [{"targets": targets, "labels": {"namespace": "default"}}]
        (self.directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._http = httpx2.Client(base_url=f"http://{HOST}:{self.port}/api/v1", timeout=60)

    def _launch(self):
        flags = ["--config.file=prometheus.yml", f"--web.listen-address={HOST}:{self.port}"]
        return self._spawn(find("prometheus"), *flags, f"--storage.tsdb.path={self.data}")

    def _answers(self):
        return b" 200 " in (self._exchange(b"GET /-/ready HTTP/1.0\r\n\r\n") or b"")

    def __call__(self, query):
        query = re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query)
        answer = self._http.get("/query", params={"query": query}).json()
        assert answer["status"] == "success", answer
        values = [float(series["value"][1]) for series in answer["data"]["result"]]
        return [value for value in values if value == value]


async def test_every_panel_has_data_and_agrees_with_the_database(
    model_url, postgres, postgres_url, nats, namespace
):
    await migrate(postgres_url, namespace)
    settings = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    workers = [
        ForkedWorker(shop.__name__, model_url=model_url, concurrency=4, **settings) for _ in "ab"
    ]
    with Prometheus(workers) as query, workers[0], workers[1]:
        await eventually(lambda: query(*PANELS["Workers ready"]) == [2])
        async with Client(nats.url, postgres_url, namespace=namespace) as client:
            await asyncio.gather(*(rig.mixed_load(client, batch) for batch in range(4)))

        def stored(sql):
            return postgres.execute(sql, postgres_url)

        pages = stored("SELECT page FROM runkeel_journal").splitlines()
        retries = sum(
            bool(entries.retry_of(x)) for page in pages for x in entries.decode_page(page)
        )
        steps = int(stored("SELECT sum(steps) FROM runkeel_runs"))
        cost = float(stored("SELECT sum(cost) / 1e9 FROM runkeel_charges"))
        assert steps == 4 * 23 and retries >= 4 * 3

        def agrees(panel, metric, total):
            exact = query(f"sum(runkeel_{metric})") == [pytest.approx(total)]
            # `increase` extrapolates from the last sample to the present.
            return exact and query(*PANELS[panel]) == [pytest.approx(total, rel=0.05)]

        await eventually(lambda: agrees("Steps", "steps_total", steps))
        await eventually(lambda: agrees("Retries", "retries_total", retries))
        await eventually(lambda: agrees("Cost", "cost_usd_total", cost))
        await eventually(lambda: agrees("Runs ended", "runs_total", 4 * 12))
        assert min(query("sum by (instance) (runkeel_steps_total)")) > 0

        # Both workers report each of these, and the panels count it once.
        await eventually(lambda: query('sum(runkeel_open_runs{status="waiting"})') == [2 * 8])
        await eventually(lambda: sorted(query(*PANELS["Open runs"])) == [0, 0, 8])
        assert query(*PANELS["Waiting approvals"]) == query(*PANELS["Unknown outcomes"]) == [4]
        assert sum(query(*PANELS["Budgets"])) == 1
        assert max(query(*PANELS["Fullest budget"])) == pytest.approx(8 * shop.STEP_COST / 0.01)

        assert len(PANELS) == len(DASHBOARD["panels"])
        assert [title for title, exprs in PANELS.items() if not all(map(query, exprs))] == []
        for variable in DASHBOARD["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert query(f"{series} unless on ({label}) vector(1)")
        scaler = yaml.safe_load((ROOT / "deploy/kubernetes/autoscaling.yaml").read_text())
        assert query(scaler["spec"]["triggers"][0]["metadata"]["query"]) == [0]

        for rule in RULES:
            for selector in re.findall(r"runkeel_\w+(?:\{.*?\})?", rule["expr"], re.DOTALL):
                assert query(selector), f"{rule['alert']} reads nothing in {selector}"
        for alert in ("RunkeelOutcomeUnknown", "RunkeelProviderRefuses"):
            await eventually(lambda name=alert: query(f'ALERTS{{alertname="{name}"}}') == [1])


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(check):
    command = [find("promtool"), *check.split()]
    done = subprocess.run(command, cwd=CONFIG, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_seen_to_fire_and_to_stay_quiet_and_has_a_runbook_entry():
    tests = yaml.safe_load((CONFIG / "alerts.test.yml").read_text())["tests"]
    cases = {(c["alertname"], "exp_alerts" in c) for t in tests for c in t["alert_rule_test"]}
    names = [rule["alert"] for rule in RULES]

    assert cases == {(name, fires) for name in names for fires in (True, False)}
    assert (
        re.findall(r"^## (.*)", (ROOT / "docs/how-to/runbook.md").read_text(), re.MULTILINE)
        == names
    )
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/how-to/runbook.md#{rule['alert'].lower()}"
