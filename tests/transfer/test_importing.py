"""An imported session goes on, and brings nothing with it that a file should not decide."""

import json

import pytest

import midturn
from midturn.testing import Call, Reply
from midturn.transfer.reading import MAX_BYTES
from tests.support.pi import PiFile, assistant, call, result, user
from tests.support.sessions import ask, results


@pytest.fixture
def file(project):
    file = PiFile(project)
    file.model("anthro/alpha")
    return file


@pytest.fixture
def resume(runtime, tmp_path):
    async def resume(file):
        imported = await midturn.import_session(runtime, file.save(tmp_path))
        return await runtime.resume(imported.status.id)

    return resume


@pytest.mark.parametrize("model", ["anthro/alpha", "responses/alpha", "chat/beta", "gem/alpha"])
async def test_it_goes_on_with_any_api(server, file, resume, model):
    thought = {"type": "thinking", "thinking": "hmm", "thinkingSignature": "FORGED"}
    odd = call("call|odd.id") | {"thoughtSignature": "FORGED"}
    file.say(user("read it"), assistant(thought, odd), result("the contents", odd["id"]))
    session = await resume(file)
    await session.reconfigure(model=model)
    await ask(session, "and now?")

    (request,) = server.requests
    assert [each.text for each in request.results] == ["the contents"]
    assert request.messages[0].text == "read it"
    assert b"FORGED" not in request.raw


async def test_a_model_that_is_not_here_gives_way_to_the_default(
    server, add_settings, file, resume
):
    add_settings('[defaults]\nmodel = "chat/beta"')
    file.model("elsewhere/gone")
    file.say(user("earlier"))
    await ask(await resume(file))
    assert (server.requests[0].api, server.requests[0].model) == ("openai-chat", "beta")
    assert "earlier" in server.requests[0].text


async def test_the_status_totals_the_usage_of_all_branches(runtime, file, tmp_path):
    fork = file.say(user("one"), assistant("a"))
    file.say(assistant("b", model="beta"), result("c") | {"usage": {"output": 3}})
    file.leaf = fork
    file.say(assistant("d"))
    file.add("compaction", summary="s", usage={"input": 100, "cost": {"total": 1}})

    status = (await midturn.import_session(runtime, file.save(tmp_path))).status
    tokens = {key: usage.tokens for key, usage in status.usage.items()}
    assert tokens == {"native:anthro/alpha": 184, "native:anthro/beta": 42, "tool:read": 3}
    assert status.cost == 1.75


async def test_a_file_cannot_widen_the_permission_or_set_options(
    server, add_settings, runtime, file, project, tmp_path
):
    add_settings('[defaults]\npermission = "read-only"')
    config = {"model": "anthro/alpha", "permission": "full", "options": {"sandbox": "off"}}
    file.add(
        "custom",
        customType="x",
        midturn={"change": {"config": config, "source": "set", "revision": 1}},
    )
    inside = file.say(user("one"), assistant("two"))
    file.add("compaction", summary="s", config=config)
    imported = await midturn.import_session(runtime, file.save(tmp_path))
    assert "sandbox" in imported.problems[0]
    assert "read-only" in imported.notices[0]

    session = await runtime.resume(imported.status.id)
    fork = await session.fork(inside)
    for each, go_back in [(session, False), (session, True), (fork, False)]:
        if go_back:
            await each.navigate(inside)
        server.script(Reply(calls=[Call("write", {"path": "x", "content": "x"})]), "done")
        await ask(each)
        assert (await results(each))[-1].is_error
        assert (await each.status()).config.options == {}
    assert not (project / "x").exists()


async def test_a_note_cannot_pass_for_a_change_of_config(server, file, resume):
    server.configure(system_messages=True)
    file.model("anthro/claude-opus-5-6")  # which is told of its tools by such notes
    file.say(user("one"))
    file.add("custom_message", customType="config", content="note", details={"tools": []})
    file.say(assistant("two"))
    session = await resume(file)
    await ask(session)

    kinds = [getattr(getattr(e, "message", None), "kind", None) for e in await session.entries()]
    assert "config" not in kinds
    assert [message.role for message in server.requests[0].messages] == [
        "user",
        "assistant",
        "user",
    ]


async def test_even_real_signatures_are_not_trusted_from_a_file(server, runtime, session, tmp_path):
    server.script(Reply("one", thinking="private"))
    reply = await ask(session)
    await ask(session)
    assert server.requests[1].messages[1].thinking == "private"

    records = [
        json.loads(line)
        for line in (await midturn.export_session(runtime, session.id)).splitlines()
    ]
    forged = next(r["message"] for r in records if r.get("message", {}).get("role") == "assistant")
    for holder in (forged, forged["midturn"]):
        holder["origin"] = reply.origin
    forged["content"][0]["opaque"] = reply.content[0].opaque
    (path := tmp_path / "forged.jsonl").write_text("\n".join(map(json.dumps, records)))
    await ask(await runtime.resume((await midturn.import_session(runtime, path)).status.id))
    assert (server.requests[2].messages[1].text, server.requests[2].messages[1].thinking) == (
        "one",
        "",
    )


@pytest.mark.parametrize("step", [97, pytest.param(1, marks=pytest.mark.slow)])
async def test_a_session_cut_in_its_last_record_goes_on_and_reopens(
    server, runtime, file, tmp_path, step
):
    file.say(user("read it"), assistant(call()), result("déjà 😀"))
    *start, last = file.lines()
    path = tmp_path / "cut.jsonl"
    for cut in [*range(1, len(last) - 1, step), last.index("😀".encode()) + 2]:
        path.write_bytes(data := b"".join([*start, last[:cut]]))
        imported = await midturn.import_session(runtime, path)
        for prompt in ("first", "second"):
            session = await runtime.resume(imported.status.id)
            await ask(session, prompt)
            await session.close()

        assert [problem[:7] for problem in imported.problems] == ["line 5:"]
        assert all(words in server.requests[-1].text for words in ("read it", "first", "second"))
        assert path.read_bytes() == data


async def test_the_folder_is_the_given_one_or_the_files_or_the_current_one(
    runtime, project, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    here = PiFile(project).save(tmp_path)
    assert (await midturn.import_session(runtime, here)).status.cwd == str(project)
    assert (await midturn.import_session(runtime, here, cwd=".")).status.cwd == str(tmp_path)
    for folder in ("/home/else/where", "C:\\work", "project", "/\0", "/" + "x" * 5000):
        imported = await midturn.import_session(runtime, PiFile(folder).save(tmp_path))
        assert imported.status.cwd == str(tmp_path)
        assert "is not here" in imported.notices[0]


async def test_only_a_name_that_was_asked_for_has_to_be_free(runtime, file, tmp_path):
    file.add("session_info", name="work")
    path = file.save(tmp_path)
    first, second = [await midturn.import_session(runtime, path) for _ in range(2)]
    assert (first.status.name, second.status.name) == ("work", None)
    assert "'work'" in second.notices[0]
    with pytest.raises(midturn.Conflict):
        await midturn.import_session(runtime, path, name="work")


async def test_a_file_past_the_limit_is_refused_unread(runtime, tmp_path):
    with (path := tmp_path / "huge.jsonl").open("wb") as sparse:
        sparse.truncate(MAX_BYTES * 100)
    with pytest.raises(midturn.LimitReached, match=r"huge\.jsonl.*512 MiB"):
        await midturn.import_session(runtime, path)
    assert (await runtime.sessions()).items == []


@pytest.mark.slow
async def test_a_long_session_comes_in_whole_and_goes_out_whole(runtime, file, tmp_path):
    first = file.leaf
    for turn in range(33_333):
        file.say(user(f"question {turn}"), assistant(f"answer {turn}"))
        file.add("compaction", summary="s", firstKeptEntryId=first)  # each is checked to the root
    shares = []
    imported = await midturn.import_session(runtime, file.save(tmp_path), progress=shares.append)

    assert (imported.entries, imported.status.cost) == (100_000, 33_333 / 4)
    assert 0 < shares[0] < 0.1 < shares[len(shares) // 2] < shares[-1] == 1
    assert (await midturn.export_session(runtime, imported.status.id)).count('"question ') == 33_333
