"""An ACP agent that costs next to nothing. A prompt is a number of chunks, or else never ends."""

import json
import sys

model = "m1"


def send(**frame):
    print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)


def options():
    choices = [{"value": name, "name": name} for name in ("m1", "m2")]
    option = {"id": "model", "name": "Model", "category": "model", "type": "select"}
    return {"configOptions": [option | {"currentValue": model, "options": choices}]}


def say(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": "s", "update": update})


for frame in map(json.loads, sys.stdin):
    params = frame.get("params")
    match frame.get("method"):
        case "initialize":
            result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        case "session/new" | "session/load":
            result = {"sessionId": "s", **options()}
        case "session/set_config_option":
            model = params["value"]
            result = options()
        case "session/prompt" if (count := params["prompt"][-1]["text"]).isdigit():
            for number in range(int(count)):
                say(f"{number} ")
            result = {"stopReason": "end_turn"}
        case "session/prompt":
            say("working\n")
            continue
        case "session/cancel":
            break
        case _:
            result = {}
    if "id" in frame:
        send(id=frame["id"], result=result)
