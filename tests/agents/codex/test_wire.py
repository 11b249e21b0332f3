"""What Codex's schema allows, and its program does not send on request."""

import time

import pytest

from midturn.agents.codex import approvals, items, wire
from midturn.agents.codex.agent import CodexAgent


def window(used, resets_at):
    return {"usedPercent": used, "resetsAt": resets_at}


def test_an_update_of_one_window_leaves_the_others_as_they_were():
    limits, soon, later = wire.Limits(), time.time() + 1000, time.time() + 9000
    limits.update({"primary": window(100, soon), "secondary": window(100, later)})
    limits.update({"primary": window(100, soon), "secondary": None})
    limits.update({"limitId": "another", "secondary": window(3, soon)})
    assert limits.resets_at() == later
    limits.update({"secondary": window(0, later)})
    assert limits.resets_at() == soon
    limits.update({"primary": window(100, time.time() - 1)})
    assert limits.resets_at() is None


@pytest.mark.parametrize("info", [None, {}, "newCause", {"newCause": None}, {"newCause": "why"}])
def test_an_error_of_an_unknown_cause_keeps_its_message(info):
    error = wire.failure_of(
        {"message": "It broke", "codexErrorInfo": info}, None, CodexAgent.profile
    )
    assert (str(error), error.kind) == ("Codex: It broke", "agent")


def test_an_approval_names_each_path_once_in_whichever_form_it_is_asked_for():
    entries = [{"access": "write", "path": {"path": "/b"}}]
    asked = {"fileSystem": {"read": ["/a"], "write": ["/b"], "entries": entries}}
    action = approvals.action_of({"id": "1", "type": items.GRANT, "permissions": asked}, {}, None)
    assert action.summary == "let commands use read access to /a and write access to /b"


def test_an_mcp_call_may_have_any_arguments_and_only_a_structured_result():
    item = {"id": "1", "type": items.MCP, "server": "s", "tool": "t", "arguments": [1]}
    result = items.result_of(
        item | {"result": {"content": [], "structuredContent": {"n": 2}}}, None
    )
    assert (items.call_of(item, None).arguments, result.text) == ({"arguments": [1]}, '{"n":2}')


@pytest.mark.parametrize("status", ["failed", "interrupted"])
def test_a_turn_that_ends_early_without_a_reason_is_no_success(status):
    assert status in wire.error_of({"status": status, "error": None})["message"]
