"""The stored kinds and field names of the journal, and the version that brought each."""

import json
from dataclasses import fields

import pytest
from pydantic import TypeAdapter

from runkeel.core.entries import (
    JOURNAL_VERSION,
    ModelCallDelayed,
    RunRequested,
    RunRetried,
    ToolStarted,
    WaitOpened,
    decode_page,
    encode_page,
    page_version,
)
from runkeel.core.entries.base import ENTRY_TYPES
from runkeel.core.request import RunRequest
from runkeel.core.waits import WAIT_TYPES
from runkeel.messages.catalog import RunCommand

CHARGE = "model input_tokens cached_tokens output_tokens cost estimated"

# What each version added: new kinds, and new fields of older kinds. A released one never changes.
ADDED_IN = {
    1: {
        "requested": "request parent awaits_turn traceparent",
        "retried": "run_id limits resolved awaits_turn by command_id",
        "resumed": "reason worker",
        "woke": "",
        "turncame": "",
        "started": "definition history state shape",
        "stateopened": "state shape",
        "checked": "stage verdict code message output",
        "planned": "items replan",
        "handedover": "agent limits",
        "reported": "",
        "parked": "reason until",
        "stopped": "code message retryable command_id",
        "finished": "status",
        "reserved": "model input_tokens output_tokens cost period lowered_by summarises size shape "
        "retry",
        "replied": f"{CHARGE} text calls ending extra hosted",
        "modelfailed": f"{CHARGE} reason message retry_at",
        "fellback": "",
        "cleared": "before",
        "vetted": "call arguments fingerprint key gated",
        "asked": "call wait topic details expires_at",
        "proposed": "command wait body",
        "settled": "call wait verdict by comment arguments key digest command_id signature",
        "refused": "command ids code message",
        "began": "call effect retry",
        "stumbled": "call reason message retry_at",
        "reconciled": "call retry",
        "spawned": "call request",
        "recalled": "call",
        "returned": "call usage effects worked",
        "resulted": "call outcome content state seconds",
    },
    2: {
        "checked": "is_null",
        "delayed": "reason until line outage refused_since",
        "modelfailed": "outage excused billed output_cap",
        "firstmodel": "",
        "unsent": f"{CHARGE} billed",
        "unbegun": "call",
        "reserved": "form checksum output_cap streamed reminder filled",
        "instructed": "text",
        "uninstructed": "message retry_at",
        "withdrawn": "objection",
        "replied": "billed may_be_shown",
        "repriced": "model price_id percent is_new",
        "resultscut": "characters",
        "guarded": "call key key_failures arguments_hash",
        "heldback": "call until",
        "completion": "call fields",
        "straggled": "call attempt state_basis sleeps_until",
        "lateeffect": "wait_id",
        "laterecorded": "wait_id left_for_later",
        "vetted": "defaults",
        "settled": "result given state state_basis approved_by replaced_by approvers",
        "voted": "call wait_id by missing comment digest command_id signature",
        "retried": "results",
        "requested": "root_digest requested_by priority batch stream on_busy joins_later "
        "agent_version what_if_of",
        "whatif": "run_id limits resolved results awaits_turn by command_id agent_version "
        "later_versions",
        "joined": "",
        "takenup": "row passed",
        "versioned": "agent_version is_the_sessions",
        "moved": "previous agent_version",
        "handedover": "agent_version",
        "spawned": "agent_version",
        "started": "session_versions earlier",
        "stopped": "interrupted_by",
        "leftout": "",
        "resulted": "hook_raised fatal provisional",
        "returned": "failed_tool_calls has_unlisted_effects",
        "stumbled": "fatal",
    },
}

# The kinds of wait that each version added.
TOPICS = {1: ["approval", "question", "unknown"], 2: ["deferred", "sleep"]}
# A worker that does not know a field of one of these would claim the run and fail to read it.
NESTED_VALUES = {
    "HistoryObjection": "extras_by attachments form_of unanswered earlier_turns",
    "InputAttachment": "type url filename",
    "LimitOverrides": "max_steps max_tool_calls max_seconds max_tokens max_cost_usd max_repeats "
    "max_children max_depth",
    "Outage": "endpoint since",
    "Parent": "id run_id call root root_run_id",
    "RunRequest": "tenant command_id run_id agent input session_id attachments context "
    "metadata reply_to limits dry_run progress not_before deadline "
    "data_subject",
    "PlanItem": "title status judgement",
    "EffectRecord": "tool call_id outcome arguments",
    "Usage": "steps tool_calls retries input_tokens cached_tokens output_tokens cost "
    "priced estimated",
}


def test_every_kind_and_field_is_declared_with_the_version_that_brought_it():
    recorded = {
        (kind, name, version)
        for version, kinds in ADDED_IN.items()
        for kind, names in kinds.items()
        for name in names.split()
    }
    declared = {
        (kind, name, entry_type.added_fields.get(name, entry_type.added_in))
        for kind, entry_type in ENTRY_TYPES.items()
        for name in TypeAdapter(entry_type).json_schema()["properties"]
        if name != "at"
    }
    assert declared == recorded
    assert set(ENTRY_TYPES) == {kind for kinds in ADDED_IN.values() for kind in kinds}
    assert max(ADDED_IN) == JOURNAL_VERSION


def test_a_value_inside_an_entry_gains_no_field():
    declared = {
        name: set(value["properties"])
        for entry_type in ENTRY_TYPES.values()
        for name, value in TypeAdapter(entry_type).json_schema().get("$defs", {}).items()
        if "properties" in value
    }
    assert declared == {name: set(names.split()) for name, names in NESTED_VALUES.items()}


def test_a_new_kind_of_wait_raises_the_version_of_its_run():
    assert set(WAIT_TYPES) == {topic for topics in TOPICS.values() for topic in topics}
    for version, topics in [*TOPICS.items(), (JOURNAL_VERSION, ["delivery"])]:
        for topic in topics:
            opened = WaitOpened(call_id="1.1", wait_id="w", topic=topic, details={})
            assert page_version([opened]) >= version
            assert (page_version([opened]) == 1) == (version == 1)


def test_a_page_holds_only_kinds_of_the_first_version_and_reads_back_whole():
    page = [ToolStarted(at=1, call_id="1.1", effect="write")]
    assert page_version(page) == 1

    page.append(ModelCallDelayed(at=2, reason="budget", until=3))
    assert page_version(page) == 2
    assert {item["kind"] for item in json.loads(encode_page(page))} <= set(ADDED_IN[1])
    assert decode_page(encode_page(page)) == page


def test_a_new_field_of_an_old_kind_is_stored_apart_from_the_old_ones():
    page = [RunRetried(at=1, run_id="again", results={"call": "paid"})]
    assert page_version(page) == 2
    assert json.loads(encode_page(page))[-1] == {"kind": "retried", "at": 1, "run_id": "again"}
    assert decode_page(encode_page(page)) == page


@pytest.mark.parametrize("stored", ['[{"kind": "later"}]', '[{"kind": "woke", "later": 1}]'])
def test_what_a_later_version_stored_is_refused_and_not_misread(stored):
    with pytest.raises(ValueError, match="later"):
        decode_page(stored)


def test_the_journal_keeps_every_field_of_a_request():
    newer = set(RunRequested.added_fields) - {"root_digest", "joins_later", "what_if_of"}
    to_keep = set(RunCommand.model_fields) - {"private"}  # That one only decides if it is let in.
    assert {field.name for field in fields(RunRequest)} | newer == to_keep
