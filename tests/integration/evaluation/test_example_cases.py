"""The cases that ship with the examples can be passed, and can be failed."""

from importlib import import_module
from importlib.resources import files

import pytest

from runkeel.definitions.deployment import load
from runkeel.evaluation.case_files import read_cases
from runkeel.evaluation.running import EvalOptions, evaluate

# test_trials.py has workshop's.
pytestmark = pytest.mark.parametrize(
    "example",
    [
        "flights",
        pytest.param("gifts", marks=pytest.mark.slow),
        pytest.param("invoices", marks=pytest.mark.slow),
        pytest.param("research", marks=pytest.mark.slow),
        pytest.param("support", marks=pytest.mark.slow),
    ],
)


async def verdicts(example, script):
    cases = read_cases(files("runkeel_examples") / f"{example}_cases.yaml")
    deployment = load(f"runkeel_examples.{example}")
    report = await evaluate(example, deployment, cases, EvalOptions(script=script))
    return {case.passed for case in report.cases}


async def test_every_case_passes_with_the_examples_script(example):
    script = import_module(f"runkeel_examples.{example}_script").script
    assert await verdicts(example, script) == {True}


async def test_every_case_fails_with_a_model_that_only_claims_success(example):
    assert await verdicts(example, lambda conversation: "It is paid and done.") == {False}
