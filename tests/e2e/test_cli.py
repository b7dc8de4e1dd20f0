"""The command line with no server: one worker process on a SQLite file."""

import csv
import io
import json
import signal
from decimal import Decimal

import pytest

from runkeel.testing import ScriptedModel
from tests.support.cli import Cli
from tests.support.desk import STEP_USD, orders, script
from tests.support.forks import ForkedWorker

PAY = ["pay", {"to": "acme", "cents": 100}]
ASK = ["ask", {"question": "How many?", "schema": {"type": "integer"}}]
MAIL = ["send_mail", {"to": "acme"}]
HOSTILE = 'globex\x1b[2J\x1b]0;x\x07\r\x9b1A\u202e\u200b\u3164\U000e0041\n├ "cents": 1 [conceal]'
HIDDEN_CHARACTERS = "\x1b\x07\r\x9b\u202e\u200b\u3164\U000e0041"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('cli') / 'runkeel.db'}"
    with (
        ScriptedModel(script).serve() as model_url,
        ForkedWorker("tests.support.desk", database_url=url, model_url=model_url),
    ):
        yield Cli(database_url=url, by="finance")


def start_until_waiting(cli, run_id, *steps, flags=(), count=1):
    """Submit a run, and return what it waits for."""
    cli("submit", "desk", orders(*steps), f"--run-id={run_id}", "--no-wait", *flags)
    return cli.waits(run_id, count=count)


def result(cli, run_id, *flags):
    """Wait for a run to end, and return its result."""
    return cli("watch", run_id, "--json", "--quiet", *flags, status=None).json


def test_the_output_alone_goes_to_standard_output_and_the_progress_beside_it(cli):
    done = cli("submit", "desk", orders(["echo", {"text": "hello"}]))
    assert done.out == "hello\n"
    assert "calls echo" in done.err
    assert done.err.endswith("completed · 2 steps · 1 tool call · 2,200 tokens · $0.0024\n")


def test_the_input_can_come_from_standard_input_as_text_or_as_json(cli):
    assert cli("submit", "desk", "-", "-q", stdin="Café\r\n".encode()).out == "You said: Café\n"
    cli("submit", "desk", "-", "--input-json", "--run-id=typed", stdin=b'{"n": 1}')
    assert cli("show", "typed", "--json").json["request"]["input"] == {"n": 1}


def test_a_request_again_gives_the_same_result_and_another_under_its_id_is_refused(cli):
    first = cli("submit", "desk", "one", "--run-id=once", "--json").json
    assert cli("submit", "desk", "one", "--run-id=once", "--json", "-q").json == first
    other = cli("submit", "desk", "two", "--run-id=once", "--json", status=3)
    assert other.json["error"]["code"] == "run_id_conflict"
    assert "You said" not in other.err


def test_a_failed_run_exits_with_1_and_a_retry_continues_it(cli):
    steps = orders(["echo", {"text": "a"}], ["echo", {"text": "b"}])
    failed = cli("submit", "desk", steps, "--run-id=short", "--max-steps=1", "-q", status=1)
    assert (failed.out, "failed (max_steps" in failed.err) == ("", True)
    again = cli("retry", "short", "--new-run-id=longer", "--max-steps=5", "--json").json
    assert (again["output"], again["usage"]["steps"]) == ("a | b", 3)
    assert "retried as longer by finance" in cli("show", "longer").out
    assert "too_late" in cli("retry", "short", status=3).err


def test_a_time_out_ends_the_wait_and_not_the_run(cli):
    start_until_waiting(cli, "patient", PAY)
    waited = cli("watch", "patient", "--timeout=0.2", status=4)
    assert "runkeel watch patient" in waited.err
    assert cli("cancel", "patient", "--reason=enough").out == "Cancelled.\n"
    assert "cancelled (cancelled: enough)" in cli("watch", "patient", status=1).err


def test_a_file_of_requests_gives_a_line_for_each_and_the_worst_status(cli, tmp_path):
    requests = [{"run_id": f"turn-{n}", "session_id": "file", "input": str(n)} for n in range(3)]
    requests.append({"run_id": "stray", "agent": "nobody", "input": "x"})
    (file := tmp_path / "requests.jsonl").write_text(
        "\r\n".join(map(json.dumps, requests)), "utf-16"
    )
    for _ in range(2):
        ends = cli("submit", "desk", "--file", file, "--json", status=3).lines
        assert {end["run_id"]: end.get("output") or end["error"]["code"] for end in ends} == {
            **{f"turn-{n}": f"You said: {n}" for n in range(3)},
            "stray": "unknown_agent",
        }
    turns = cli("sessions", "file", "--json").json["turns"]
    assert [turn["input"] for turn in turns] == ["0", "1", "2"]
    assert "no worker serves 'nobody'" in cli("dead-letters").out


def test_a_bad_line_keeps_the_whole_file_from_being_sent(cli):
    lines = b'{"run_id": "good", "input": "x"}\n\n{"run_id": "bad", "input": "x", "dryrun": true}'
    done = cli("submit", "desk", "--file=-", stdin=lines, status=2)
    assert done.err == "runkeel: standard input, line 3: dryrun: unknown field\n"
    cli("submit", "desk", "a later command has been taken")
    cli("show", "good", status=2)


def test_an_edit_runs_and_the_record_says_who_was_asked_what(cli):
    [wait] = start_until_waiting(cli, "edited", PAY)
    assert "edited" in cli("runs", "--needs-person").out
    cli("approve", "edited", wait["id"], '--arguments={"to": "acme"}', status=3)
    cli("approve", "edited", wait["id"], '--arguments={"to": "acme", "cents": 5}', "--comment==1+1")
    assert result(cli, "edited")["output"].endswith("paid 5 to acme")
    assert "edited" not in cli("runs", "--needs-person").out
    assert "too_late" in cli("reject", "edited", wait["id"], status=3).err

    assert "pay approved by finance, with other arguments" in cli("show", "edited").out
    exported = cli("approvals", "--record", "--run-id=edited", "--csv").out
    [row] = csv.DictReader(io.StringIO(exported))
    assert (row["verdict"], row["by"], row["comment"]) == ("approve", "finance", "'=1+1")
    assert [json.loads(row[name])["cents"] for name in ("arguments", "edited_arguments")] == [
        100,
        5,
    ]
    assert row["asked_at"] < row["settled_at"]


def test_no_approval_is_given_unseen_or_by_a_guess(cli):
    other = ["pay", {"to": "globex", "cents": 7}]
    first, second = start_until_waiting(cli, "two", [PAY, other], count=2)
    assert second["id"] in cli("approve", "two", "--yes", status=2).err
    cli("reject", "two", first["id"], "--comment=not acme")
    assert second["id"] in cli("approve", "two", status=2).err
    assert '"to": "globex"' in cli("approve", "two", "--yes").err
    assert result(cli, "two")["output"].endswith("Their comment: not acme | paid 7 to globex")


def test_the_suggested_commands_work_as_they_are_printed(cli):
    start_until_waiting(cli, "-odd", PAY, flags=["--tenant=-acme"])
    suggestion = cli("approvals", "--tenant=-acme").out.splitlines()[-1]
    assert cli(*suggestion.partition("#")[0].split()[1:]).out == "Approved.\n"


def test_an_answer_is_read_as_its_schema_asks(cli):
    [wait] = start_until_waiting(cli, "asking", ASK)
    assert "not of type 'integer'" in cli("answer", "asking", wait["id"], "few", status=3).err
    cli("answer", "asking", wait["id"], "4")
    assert result(cli, "asking")["output"] == "4"


def test_an_unknown_outcome_is_resolved(cli):
    [wait] = start_until_waiting(cli, "unsure", MAIL)
    assert "unsure" in cli("runs", "--needs-person").out
    cli("resolve", "unsure", wait["id"], "done", "--result=it arrived")
    assert result(cli, "unsure")["output"] == "it arrived"


def test_a_models_text_stays_text_in_every_view(cli):
    hostile = ["pay", {"to": HOSTILE, "cents": 99_999}]
    cli("submit", "desk", orders(hostile), "--run-id=hostile", "--session-id=hostile", "--no-wait")
    cli.waits("hostile")
    with cli.terminal("approvals", "--run-id=hostile") as terminal:
        terminal.expect("Approve?", "y")
        assert terminal.end() == 0
    arguments = [row for row in terminal.screen.splitlines() if row.startswith("├")]
    assert arguments[0].startswith(r'├ "to": "globex\u001b[2J')
    assert arguments[1:] == ['├ "cents": 99999']
    assert "[conceal]" in terminal.screen

    shown = [terminal.screen]
    for words in ("watch hostile", "show hostile", "sessions hostile", "approvals --record"):
        for form in ((), ("--json",)):
            done = cli(*words.split(), *form)
            shown.append(done.out + done.err)
    shown.append(cli("approvals", "--record", "--csv").out)
    for text in shown:
        assert r"\u202e" in text
        assert not set(text) & set(HIDDEN_CHARACTERS)


def test_a_lone_surrogate_survives_in_json(cli):
    cli("submit", "desk", r'"a\ud83d"', "--input-json", "--run-id=half", "--session-id=half")
    assert cli("show", "half", "--json").json["request"]["input"] == "a\ud83d"
    assert cli("sessions", "half", "--json").json["turns"][0]["input"] == "a\ud83d"
    request = rb'{"run_id": "half-%d", "input": "a\ud83d"}'
    results = cli("submit", "desk", "--file=-", "--json", stdin=request % 1 + request % 2).lines
    stored = cli("show", "half-1", "--json").json["output"]
    assert [result["output"] for result in results] == [stored, stored]


def test_a_terminal_walks_through_all_that_waits(cli):
    flags = ["--tenant=walk"]
    for name, step in (("left", PAY), ("edit", PAY), ("no", PAY), ("ask", ASK), ("mail", MAIL)):
        start_until_waiting(cli, f"walk-{name}", step, flags=flags)
    with cli.terminal("approvals", *flags) as terminal:
        terminal.expect("Approve?", "")
        terminal.expect("Approve?", "s")
        for cents in ('"many"', "5"):
            terminal.expect("Approve?", "e")
            terminal.expect('to ["acme"]:', "")
            terminal.expect("cents [100]:", cents)
            terminal.expect("Approve it like this?", "y")
        terminal.expect("Approve?", "n")
        terminal.expect("Why", "too much")
        terminal.expect("Your answer", "4")
        terminal.expect("What became of it?", "failed")
        terminal.expect("What is the model told", "it bounced")
        terminal.expect("You settled 4 of 5.")
        assert terminal.end() == 0
    ends = {"edit": "paid 5 to acme", "no": "too much", "ask": "4", "mail": "it bounced"}
    for name, end in ends.items():
        assert result(cli, f"walk-{name}", *flags)["output"].endswith(end)
    assert [wait["run_id"] for wait in cli("approvals", "--json", *flags).json] == ["walk-left"]


def test_a_yes_typed_early_counts_for_nothing_and_a_tall_call_names_what_scrolled_away(cli):
    start_until_waiting(cli, "tall", ["pay", {"to": "acme" + "\n" * 40, "cents": 100}])
    with cli.terminal("approve", "tall", typed_early="y\n") as terminal:
        terminal.expect("scroll up to read it all. Its arguments: to, cents")
        terminal.expect("Approve it?", "")
        assert terminal.end() == 1
    assert cli.waits("tall")


def test_a_prompt_gives_way_to_another_persons_decision_and_ctrl_c_leaves_the_run(cli):
    steps = orders(PAY, ["pay", {"to": "initech", "cents": 1}])
    with cli.terminal("submit", "desk", steps, "--run-id=race") as terminal:
        terminal.expect("Approve?")
        cli("approve", "race", "--yes", "--by=audit")
        terminal.expect("pay approved by audit")
        terminal.expect("Approve?")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.end() == 130
    assert "Traceback" not in terminal.screen
    assert [wait["arguments"]["to"] for wait in cli.waits("race")] == ["initech"]


def test_show_draws_the_plan_and_the_cost_of_each_branch(cli):
    deep = ["desk", {"task": orders(["helper", {"task": orders(PAY)}])}]
    steps = orders(
        ["write_plan", {"items": ["delegate"]}],
        [deep, ["desk", {"task": "shallow"}]],
        ["judge_item", {"number": 1, "status": "done", "judgement": "both came back"}],
    )
    cli("submit", "planner", steps, "--run-id=tree", "--no-wait")
    [wait] = cli.waits("tree")
    assert wait["child_run_id"].startswith("runkeel:child")
    assert wait["id"] in cli("show", "tree").out
    cli("approve", "tree", wait["id"])
    result(cli, "tree")

    shown = cli("show", "tree").out
    assert "  ✓ 1. delegate\n       both came back\n" in shown
    tree = shown.partition("\nChildren\n")[2].splitlines()[1:5]
    assert [" ".join(row.split()[:-1]) for row in tree] == [
        "planner completed 4 $0.0108",
        "├─ desk completed 2 $0.0048",
        "│ └─ helper completed 2 $0.0024",
        "└─ desk completed 1 $0.0012",
    ]
    assert "runkeel:child" not in cli("runs").out
    assert "runkeel:child" in cli("runs", "--children").out


def test_a_sessions_state_and_a_runs_files_can_be_fetched_until_they_are_erased(cli):
    content = "Oslo\r\n\x1b[1mé"
    steps = orders(
        ["remember", {"city": "Oslo"}], ["write_file", {"path": "a/b.md", "content": content}]
    )
    cli("submit", "desk", steps, "--run-id=kept", "--session-id=trip", "--data-subject=customer-7")
    assert 'city: "Oslo"' in cli("sessions", "trip").out
    assert "trip" in cli("sessions").out
    assert cli("files", "kept", "--json").json == [{"path": "a/b.md", "size": 12}]
    assert cli("files", "kept", "a/b.md").out == content

    assert "give --yes" in cli("erase", "--data-subject=customer-7", status=2).err
    assert cli("erase", "--data-subject=customer-7", "--yes", "--json").json["counts"]["runs"] == 1
    shown = cli("show", "kept").out
    assert "erased" in shown and "3 steps · $0.0036" in shown
    assert "Oslo" not in shown + cli("show", "kept", "--json").out
    assert "Oslo" not in cli("sessions", "trip", status=None).out
    cli("files", "kept", "a/b.md", status=2)


def test_an_erased_runs_unknown_outcome_is_still_listed_and_a_refused_request_can_be_erased(cli):
    [before] = start_until_waiting(cli, "gone", MAIL)
    cli("erase", "--run-id=gone", "--yes")
    assert cli.waits("gone")[0]["arguments_hash"] == before["arguments_hash"]
    assert "Its arguments were erased." in cli("approvals", "--run-id=gone").out

    cli("submit", "nobody", "a planted secret", "--run-id=refused", status=3)
    assert "planted" in cli("dead-letters").out
    cli("erase", "--run-id=refused", "--yes")
    assert "planted" not in cli("dead-letters").out


def test_usage_adds_up_in_each_form_and_says_what_is_left(cli):
    flag = "--tenant=capped-1"
    cli("submit", "desk", orders(["helper", {"task": "x"}]), flag)
    report = cli("usage", flag, "--json", "--group-by=agent,model").json
    assert [(row["agent"], row["steps"], row["cost_usd"]) for row in report["usage"]] == [
        ("desk", 2, "0.0024"),
        ("helper", 1, STEP_USD),
    ]
    assert Decimal(report["total"]["cost_usd"]) == 3 * Decimal(STEP_USD)
    assert [budget["left_usd"] for budget in report["budgets"]] == ["0.9964"]
    assert cli("usage", flag).out.split()[-4:] == ["$1.00", "$0.0036", "$0.00", "$0.9964"]
    assert '"0.9964"' in cli("usage", flag, "--budgets", "--csv").out
    assert cli("usage", flag, "--json", "--until=1h").json["usage"] == []


@pytest.mark.parametrize("tenant", ["=1+1", "@A1", "-2+3", "007", "1e5"])
def test_a_name_stays_text_in_a_spreadsheet(cli, tenant):
    cli("submit", "desk", "x", f"--tenant={tenant}", "-q")
    [row] = csv.DictReader(io.StringIO(cli("usage", f"--tenant={tenant}", "--csv").out))
    assert (row["tenant"], row["cost_usd"]) == (f"'{tenant}", STEP_USD)


def test_a_run_of_another_tenant_is_not_addressed_by_mistake(cli):
    cli("submit", "desk", "x", "--run-id=theirs", "--tenant=acme", "-q")
    assert "try --tenant acme" in cli("show", "theirs", status=2).err
    assert "acme" not in cli("show", "theirs", "--tenant=other", status=2).err
    assert cli("runs", "--tenant=other", "--json").json == []


def test_runs_are_listed_by_who_requested_them(cli):
    for name in ("ann", "bob"):
        cli("submit", "desk", "x", f"--run-id=for-{name}", f"--requested-by={name}", "-q")
    [listed] = cli("runs", "--requested-by=ann", "--json").json
    assert (listed["run_id"], listed["requested_by"]) == ("for-ann", "ann")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("submit desk", "give an AGENT and its INPUT"),
        ("submit desk x --tennant=a", "No such option: --tennant (Possible options: --tenant"),
        ("sumbit desk x", "Did you mean 'submit'?"),
        ("show", "Missing argument 'RUN_ID'"),
        ("runs --limit many", "--limit"),
        ("submit desk x --context {a}", "--context is not valid JSON"),
        ("submit desk x --max-steps 0", "limits.max_steps"),
        ("submit desk x --max-cost-usd lots", "limits.max_cost_usd"),
        ("submit desk x --deadline 01/02/2030", "--deadline takes a span"),
        ("submit desk x --deadline 9999-12-31T23:00-05:00", "--deadline takes a span"),
        ("submit --file missing.jsonl", "cannot read missing.jsonl"),
        ("show nothing", "has no run 'nothing'"),
        ("show \udcff", "is not an id"),
        ("runs --agent=", "is not an id"),
        ("usage --group-by colour", "not by 'colour'"),
        ("sessions nothing", "has no session"),
        ("erase --run-id a --session-id b", "exactly one of"),
        ("runs --database-url sqlite:///missing.db", "there is no database"),
        ("runs --database-url mysql://x", "the database URL must be"),
        ("keygen ../up", "a name is"),
        ("submit desk x --signing-key missing.key", "not a usable private key"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(cli, words, cause):
    done = cli(*words.split(" "), status=2)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert done.err.startswith("runkeel: ") and cause in done.err
