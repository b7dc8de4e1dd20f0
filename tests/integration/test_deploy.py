"""The image and the Compose file. No Docker engine is needed: their commands run natively."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx2
import pytest
import yaml

from runkeel import Client
from runkeel.users import hash_token, new_token, parse_users
from runkeel.worker.settings import Settings
from tests.support.network import HOST, free_port
from tests.support.programs import find
from tests.support.workers import PATIENCE, ROOT, eventually

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
CLOSING_SECONDS = 20


def output(*command, env=None):
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


@pytest.fixture(scope="module")
def services():
    files = ("--file", "docker-compose.yml", "--env-file", os.devnull)
    config = output(find("docker-compose"), *files, "config", "--format", "json", env={})
    return json.loads(config)["services"]


class Native:
    """A service's container as a process, with each address moved to loopback."""

    def __init__(self, service, addresses, directory):
        self._addresses, self._directory = addresses, directory
        self._command = [*(service["entrypoint"] or json.loads(instruction("ENTRYPOINT")))]
        self._command += service["command"]
        self._check = service.get("healthcheck", {}).get("test", [])[1:]
        given = dict(pair.split("=") for pair in instruction("ENV").split())
        given |= {"RUNKEEL_HTTP_PORT": instruction("EXPOSE"), **service.get("environment", {})}
        self._env = {name: self._moved(value) for name, value in given.items()}
        self._env["PATH"] = str(Path(sys.executable).parent)

    def _moved(self, text):
        pattern = "|".join(map(re.escape, self._addresses))
        return re.sub(pattern, lambda found: str(self._addresses[found[0]]), text)

    def _start(self, command, **options):
        command = [*map(self._moved, command)]
        return subprocess.Popen(command, env=self._env, cwd=self._directory, **options)

    @contextmanager
    def started(self):
        with self._start(self._command) as self.process:
            try:
                yield self
            finally:
                self.process.kill()

    def healthy(self):
        assert self.process.poll() is None
        return self._start(self._check, stderr=subprocess.DEVNULL).wait(PATIENCE) == 0


@pytest.mark.slow
@pytest.mark.blank_database
async def test_the_compose_services_run_the_example_through_an_approval_with_no_key(
    services, postgres_url, nats, namespace, tmp_path, tmp_path_factory
):
    [mounted] = services["gateway"]["volumes"]
    users = (
        shutil.copytree(mounted["source"], tmp_path_factory.mktemp("mount") / "x") / "users.yaml"
    )
    model_port, connections = free_port(), services["migrate"]["environment"]
    addresses = {
        connections["RUNKEEL_DATABASE_URL"]: postgres_url,
        "nats://nats:4222": nats.url,
        "model:8000": f"{HOST}:{model_port}",
        "0.0.0.0": HOST,
        "8000": model_port,
        "8080": free_port(),
        "8081": free_port(),
        mounted["target"]: users.parent,
    }

    def start(name):
        service = services[name]
        given = {**service.get("environment", {}), "RUNKEEL_NAMESPACE": namespace}
        own = addresses | {"9464": free_port()}
        return stack.enter_context(
            Native(service | {"environment": given}, own, tmp_path).started()
        )

    with ExitStack() as stack:
        model = start("model")
        assert start("migrate").process.wait(PATIENCE) == 0
        workers = [start("worker") for _ in range(services["worker"]["deploy"]["replicas"])]
        everything = [model, *workers, start("console"), start("gateway")]
        async with (
            Client(nats.url, postgres_url, namespace=namespace) as client,
            client.events() as events,
        ):
            run_id = await client.submit("workshop", "Close TW-A-02")
            asked = await anext(events)
            await client.approve(run_id, asked.data["approval_id"], by="finance")
            result = await client.result(run_id)
        for service in everything:
            await eventually(service.healthy)
        token = new_token()
        run_url = f"http://{HOST}:{addresses['8081']}/v1/runs/{run_id}"
        read_run = partial(httpx2.get, run_url, headers={"authorization": f"Bearer {token}"})
        assert read_run().status_code == 401
        users.write_text(f"{users.read_text()}  token_sha256: {hash_token(token)}\n")
        assert read_run().json()["status"] == "completed"
        for service in everything:
            service.process.terminate()
        assert [worker.process.wait(PATIENCE) for worker in workers] == [0, 0]

    assert result.status == "completed"
    assert [(effect.tool, effect.outcome) for effect in result.effects] == [("close_card", "done")]
    assert not list(tmp_path.iterdir()), "the containers' file systems are read-only"


@pytest.mark.slow
def test_compose_publishes_only_on_loopback_and_checks_every_servers_health(services):
    for name, service in services.items():
        assert ("healthcheck" in service) == (name != "migrate")
        assert all(port["host_ip"] == HOST for port in service.get("ports", ()))
        mounts = [volume for volume in service.get("volumes", ()) if volume["type"] == "bind"]
        assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)


@pytest.mark.slow
def test_grafana_is_given_the_dashboard_and_prometheus_the_workers(services):
    def read(path):
        return yaml.safe_load((ROOT / "deploy" / path).read_text())

    mounts = {volume["target"]: Path(volume["source"]) for volume in services["grafana"]["volumes"]}
    (provider,) = read("grafana/provisioning/dashboards/runkeel.yml")["providers"]
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    prometheus = read("prometheus/prometheus.yml")
    (target,) = prometheus["scrape_configs"][0]["dns_sd_configs"]

    assert (mounts[provider["options"]["path"]] / "runkeel.json").is_file()
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    assert (target["names"], target["port"]) == (["worker"], Settings().http_port)


@pytest.mark.parametrize("path", ["gateway/users.yaml", "kubernetes/gateway-users.yaml"])
def test_no_user_of_the_gateway_has_a_token_to_begin_with(path):
    users = parse_users((ROOT / "deploy" / path).read_text(), need_tokens=False)
    assert [user.token_sha256 for user in users.values()] == [None]


def test_the_image_is_given_all_the_sources_and_does_not_run_as_root():
    admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", PROJECT["project"]["readme"], *(p.split("/")[0] for p in packages)}
    extras = set(instruction("ARG").removeprefix("EXTRAS=").split(","))

    assert needed <= set(admitted)
    assert {"console", "gateway"} <= extras <= set(PROJECT["project"]["optional-dependencies"])
    assert int(instruction("USER").partition(":")[0]) > 0


@pytest.mark.slow
def test_a_worker_is_given_time_to_drain_before_it_is_killed(services):
    worker = services["worker"]
    minutes, seconds = re.fullmatch(r"(\d+)m(\d+)s", worker["stop_grace_period"]).groups()
    settings = worker["environment"]
    ours = {name.lower() for name in settings if name.startswith("RUNKEEL_")}

    allowed = int(minutes) * 60 + int(seconds)
    assert allowed >= int(settings["RUNKEEL_GRACE_SECONDS"]) + CLOSING_SECONDS
    assert ours <= {f"runkeel_{name}" for name in Settings.model_fields}
