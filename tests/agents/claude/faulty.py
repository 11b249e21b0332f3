"""A stand-in for Claude Code with one fault: `faulty.py FAULT LOG`. It notes each start in LOG."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

fault, log = sys.argv[1], Path(sys.argv[2])
state = {"model": "big", "effort": "medium"}


def send(**frame):
    print(json.dumps(frame), flush=True)


def die(moment):
    """Exit once, leaving a grandchild on the pipe."""
    done = log.with_suffix(".died")
    if fault == moment and not done.exists():
        done.write_text(str(subprocess.Popen(["sleep", "300"]).pid))
        sys.exit("out of memory")


def answer(request):
    match request["subtype"]:
        case "initialize":
            efforts = {"supportedEffortLevels": ["low", "medium"]}
            return {"models": [{"value": m, "displayName": m, **efforts} for m in ("big", "small")]}
        case "set_model":
            if request["model"] == "small":
                die("dies in a change")
            state["model"] = request["model"]
        case "set_permission_mode":
            if fault == "refuses a mode" and request["mode"] == "acceptEdits":
                raise ValueError("not launched for that")
            return {"mode": request["mode"]}
        case "get_usage":
            return {"session": {"total_cost_usd": 0}}
    return {"applied": state, "model": state["model"]}


def reply(*content):
    send(type="system", subtype="status", status="requesting")
    send(type="assistant", message={"id": "m", "model": state["model"], "content": content})


def turn():
    die("dies in a prompt")
    if fault in ("dies in an approval", "silent") and not log.with_suffix(".died").exists():
        reply({"type": "tool_use", "id": "t", "name": "Odd", "input": {}})
        asked = {"subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Odd", "input": {}}
        send(type="control_request", request_id="r", request=asked)
        signal.sigwait([signal.SIGUSR1])
        die("dies in an approval")
    if fault == "garbage":
        print("Update available!\n{not json")
    if fault == "wrong shape":
        send(type="stream_event", event=5)
    reply({"type": "text", "text": f"by {state['model']}"})
    send(type="result", num_turns=1)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
if "--no-session-persistence" not in sys.argv:
    with log.open("a") as file:
        print(json.dumps({"pid": os.getpid(), "arguments": sys.argv[3:]}), file=file)
for frame in map(json.loads, sys.stdin):
    if frame["type"] == "control_request":
        try:
            body = {"subtype": "success", "response": answer(frame["request"])}
        except ValueError as error:
            body = {"subtype": "error", "error": str(error)}
        send(type="control_response", response={"request_id": frame["request_id"], **body})
    elif frame["type"] == "user":
        send(type="command_lifecycle", command_uuid=frame["uuid"], state="started")
        if frame.get("shouldQuery", True):
            turn()
        else:
            send(type="result", num_turns=0)
