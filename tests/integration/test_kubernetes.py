"""The files in deploy/kubernetes: that they fit together, and that an API server takes them.

The definitions of PodMonitor and ScaledObject belong to other projects. To check those two as well,
set TEST_KUBERNETES_CRDS to a folder that holds them.
"""

import json
import os
import shutil
import subprocess
from itertools import pairwise

import pytest
import yaml

from runkeel.client import connections
from runkeel.store.database import POOL_SIZE
from runkeel.worker.settings import Settings
from tests.support.kubernetes import ApiServer, Etcd
from tests.support.programs import find
from tests.support.workers import ROOT

FOLDER = ROOT / "deploy/kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())


def by_kind(*names):
    documents = (yaml.safe_load_all((FOLDER / name).read_text()) for name in names)
    return {manifest["kind"]: manifest for manifests in documents for manifest in manifests}


GATEWAY = by_kind("gateway.yaml")
MANIFESTS = by_kind(*(name for name in KUSTOMIZATION["resources"] if name != "gateway.yaml"))
CUSTOM_KINDS = ("PodMonitor", "ScaledObject")
REAL_DEFINITIONS = os.environ.get("TEST_KUBERNETES_CRDS")
CLOSING_SECONDS = 20
# PostgreSQL's default, less what the docs leave for the migration, the console and people.
CONNECTIONS_FOR_WORKERS = 100 - 15


def pod_of(kind, manifests=MANIFESTS):
    return manifests[kind]["spec"]["template"]["spec"]


def query_of(scaled_object):
    return scaled_object["spec"]["triggers"][0]["metadata"]["query"]


def test_a_worker_is_given_time_to_drain_before_it_is_killed():
    [config] = KUSTOMIZATION["configMapGenerator"]
    settings = dict(literal.split("=") for literal in config["literals"])
    ours = {name.lower() for name in settings if name.startswith("RUNKEEL_")}

    allowed = pod_of("Deployment")["terminationGracePeriodSeconds"]
    assert allowed >= int(settings["RUNKEEL_GRACE_SECONDS"]) + CLOSING_SECONDS
    assert ours <= {f"runkeel_{name}" for name in Settings.model_fields}


@pytest.mark.parametrize(
    "pod", [pod_of("Job"), pod_of("Deployment"), pod_of("Deployment", GATEWAY)]
)
def test_pods_are_confined_and_configured(pod):
    [container], [config] = pod["containers"], KUSTOMIZATION["configMapGenerator"]

    assert pod["securityContext"]["runAsNonRoot"] and not pod["enableServiceLinks"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert container["envFrom"][0]["configMapRef"] == {"name": config["name"]}


def test_probes_scraping_and_scaling_all_find_the_workers():
    deployment = MANIFESTS["Deployment"]
    [container] = pod_of("Deployment")["containers"]
    [port] = container["ports"]
    [scraped] = MANIFESTS["PodMonitor"]["spec"]["podMetricsEndpoints"]
    probes = {"startup": "/healthz", "liveness": "/healthz", "readiness": "/readyz"}

    assert port["containerPort"] == Settings().http_port and scraped["port"] == port["name"]
    for probe, path in probes.items():
        assert container[f"{probe}Probe"]["httpGet"] == {"path": path, "port": port["name"]}
    for kind in ("PodMonitor", "PodDisruptionBudget"):
        selector = MANIFESTS[kind]["spec"]["selector"]["matchLabels"]
        assert selector.items() <= deployment["spec"]["template"]["metadata"]["labels"].items()
    scaled = MANIFESTS["ScaledObject"]["spec"]["scaleTargetRef"]
    assert scaled["name"] == deployment["metadata"]["name"]


def test_kube_prometheus_stack_selects_the_pod_monitor():
    assert MANIFESTS["PodMonitor"]["metadata"]["labels"]["release"] == "kube-prometheus-stack"


def test_a_migration_that_hangs_is_ended():
    assert 0 < MANIFESTS["Job"]["spec"]["activeDeadlineSeconds"] <= 3600


def pods_during_a_deploy(manifests, replicas):
    deployment = manifests["Deployment"]["spec"]
    step = deployment["strategy"]["rollingUpdate"]
    grace_period = pod_of("Deployment", manifests)["terminationGracePeriodSeconds"]
    # Only then is each step's old pod gone before the next step.
    assert deployment["minReadySeconds"] >= grace_period
    draining = step["maxSurge"] + step["maxUnavailable"]
    return replicas + step["maxSurge"] + draining


def test_the_gateway_is_off_unreachable_from_outside_and_without_the_models_key():
    [container] = pod_of("Deployment", GATEWAY)["containers"]

    assert KUSTOMIZATION["replicas"] == [{"name": "runkeel-gateway", "count": 0}]
    assert GATEWAY["Service"]["spec"]["type"] == "ClusterIP" and "Ingress" not in GATEWAY
    assert not any("secretRef" in source for source in container["envFrom"])
    assert {each["name"] for each in container["env"]} == {
        "RUNKEEL_DATABASE_URL",
        "RUNKEEL_BROKER_URL",
    }


def test_the_service_and_probes_find_the_gateway_and_it_finds_its_users():
    pod, service = pod_of("Deployment", GATEWAY), GATEWAY["Service"]["spec"]
    [container], [volume], [secret] = (
        pod["containers"],
        pod["volumes"],
        KUSTOMIZATION["secretGenerator"],
    )
    [port], [mount], flags = (
        container["ports"],
        container["volumeMounts"],
        dict(pairwise(container["args"])),
    )

    assert service["selector"] == GATEWAY["Deployment"]["spec"]["template"]["metadata"]["labels"]
    assert (service["ports"][0]["targetPort"], int(flags["--port"])) == (
        port["name"],
        port["containerPort"],
    )
    for probe in ("startup", "readiness", "liveness"):
        assert container[f"{probe}Probe"]["httpGet"] == {"path": "/healthz", "port": port["name"]}
    assert volume["secret"]["secretName"] == secret["name"]
    assert flags["--users"] == f"{mount['mountPath']}/{secret['files'][0].partition('=')[0]}"


def test_the_docs_give_the_connections_that_two_gateways_need():
    needed = pods_during_a_deploy(GATEWAY, replicas=2) * connections.POOL_SIZE
    assert (
        f"need {needed} more connections"
        in (ROOT / "docs/how-to/deploy-to-production.md").read_text()
    )


def test_a_deploy_at_full_scale_fits_in_postgresqls_default_connections():
    workers = pods_during_a_deploy(MANIFESTS, MANIFESTS["ScaledObject"]["spec"]["maxReplicaCount"])
    pool_and_heartbeat = POOL_SIZE + 1
    assert workers * pool_and_heartbeat <= CONNECTIONS_FOR_WORKERS


def test_the_autoscaler_counts_each_run_once_and_none_of_another_namespace(tmp_path):
    [scraped] = MANIFESTS["PodMonitor"]["spec"]["podMetricsEndpoints"]
    job, ours = scraped["relabelings"][0]["replacement"], KUSTOMIZATION["namespace"]

    def series(namespace, pod, status, runs):
        labels = f'job="{job}", namespace="{namespace}", pod="{pod}", status="{status}"'
        return {"series": f'runkeel_open_runs{{{labels}, agent="clerk"}}', "values": str(runs)}

    scenario = {
        "interval": "1m",
        "input_series": [
            series(ours, "first", "queued", 5),
            series(ours, "second", "queued", 5),
            series(ours, "first", "running", 2),
            series(ours, "first", "waiting", 40),
            series("staging", "first", "queued", 900),
        ],
        "promql_expr_test": [
            {"expr": query_of(MANIFESTS["ScaledObject"]), "exp_samples": [{"value": 7}]}
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [scenario]}))
    command = [find("promtool"), "test", "rules", tmp_path / "test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def in_production(tmp_path):
    """A copy of the files, in which a user has set their namespace."""
    folder = shutil.copytree(FOLDER, tmp_path / "kubernetes")
    edited = KUSTOMIZATION | {"namespace": "production"}
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(edited))
    return folder


@pytest.mark.slow
def test_kustomize_puts_the_namespace_in_the_autoscalers_query(in_production):
    output = subprocess.check_output([find("kustomize"), "build", in_production])
    built = list(yaml.safe_load_all(output))
    [scaled_object] = [manifest for manifest in built if manifest["kind"] == "ScaledObject"]

    expected = query_of(MANIFESTS["ScaledObject"]).replace('"default"', '"production"')
    assert query_of(scaled_object) == expected
    assert {manifest["metadata"]["namespace"] for manifest in built} == {"production"}


def stand_in_definition(kind):
    """Return the definition of a custom resource that may have any field."""
    group, version = MANIFESTS[kind]["apiVersion"].split("/")
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
        },
    }


@pytest.fixture
def kubernetes():
    """An API server with the custom kinds, and a namespace that admits only confined pods."""
    stand_ins = yaml.safe_dump_all(map(stand_in_definition, CUSTOM_KINDS))
    with Etcd() as etcd, ApiServer(etcd) as server:
        for command in (
            ("create", "--filename", REAL_DEFINITIONS or "-"),
            ("wait", "--for=condition=Established", "--all", "customresourcedefinitions"),
            ("create", "namespace", "production"),
            ("label", "namespace", "production", "pod-security.kubernetes.io/warn=restricted"),
        ):
            done = server.kubectl(*command, input=stand_ins)
            assert done.returncode == 0, done.stderr
        yield server


@pytest.mark.slow
def test_an_api_server_takes_the_files_twice_and_would_refuse_mistakes(kubernetes, in_production):
    strictly = ("--validate=strict", "--warnings-as-errors")
    for _ in range(2):
        applied = kubernetes.kubectl("apply", *strictly, "--kustomize", in_production)
        assert applied.returncode == 0, applied.stderr
    stored = kubernetes.kubectl("get", "--kustomize", in_production, "--output=json")
    kinds = {item["kind"] for item in json.loads(stored.stdout)["items"]}
    assert kinds == {*MANIFESTS, *GATEWAY, "ConfigMap", "Secret"}

    def refusal_of(manifest):
        renamed = json.dumps(manifest | {"metadata": {"name": "wrong", "namespace": "production"}})
        done = kubernetes.kubectl("create", *strictly, "--filename=-", input=renamed)
        assert done.returncode, f"it took a wrong {manifest['kind']}"
        return done.stderr

    for kind, manifest in (*MANIFESTS.items(), *GATEWAY.items()):
        if REAL_DEFINITIONS or kind not in CUSTOM_KINDS:
            misspelt = manifest | {"spec": manifest["spec"] | {"misspelt": 1}}
            assert 'unknown field "spec.misspelt"' in refusal_of(misspelt)
    unconfined = pod_of("Job") | {"securityContext": {}}
    job = MANIFESTS["Job"] | {"spec": {"template": {"spec": unconfined}}}
    assert "would violate PodSecurity" in refusal_of(job)
