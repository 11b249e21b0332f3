import inspect
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from midturn.server import routes
from midturn.server.handlers import ON_RUNTIME, ON_SESSION
from midturn.server.routes import ROUTES
from tests.support.cli import real
from tests.support.daemons import token
from tests.support.sessions import ask

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


async def test_the_document_has_each_route_with_its_types(http):
    async with http.get("/openapi.json") as answer:
        document = await answer.json()
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert {each["operationId"] for each in operations} == {"health", *(r.name for r in ROUTES)}
    change = document["paths"]["/v1/sessions/{id}/config"]["patch"]
    assert {"at", "dry_run", "Idempotency-Key"} < {each["name"] for each in change["parameters"]}
    answer = change["responses"]["200"]["content"]["application/json"]["schema"]
    assert answer == {"$ref": "#/components/schemas/Receipt"}
    assert "applied" in document["components"]["schemas"]["Receipt"]["properties"]


@pytest.fixture
def harmless(monkeypatch, project):
    """Whatever was generated, once decoded it names no command, address or folder but these."""

    def pin(handlers, route, part, **fields):
        def pinned(target, call, handler=handlers[route]):
            return handler(target, replace(call, **{part: replace(getattr(call, part), **fields)}))

        monkeypatch.setitem(handlers, route, pinned)

    pin(ON_RUNTIME, routes.CREATE, "body", cwd=str(project))
    pin(ON_RUNTIME, routes.RESTORE, "body", cwd=str(project))
    pin(ON_RUNTIME, routes.MODELS, "query", refresh=False)
    pin(ON_SESSION, routes.SHELL, "body", command="true")
    pin(ON_SESSION, routes.ADD_MCP, "body", command=(), url=None)


@pytest.mark.slow
async def test_generated_requests_get_no_500_and_no_answer_outside_the_document(
    harmless, daemon, runtime, session, add_settings, project, tmp_path
):
    add_settings('[defaults]\nmodel = "anthro/alpha"')
    await ask(session)
    doomed = await runtime.create(project)
    entry = (await session.status()).leaf
    (tmp_path / "schemathesis.toml").write_text(
        inspect.cleandoc(f"""
            headers = {{ Authorization = "Bearer {token()}" }}
            parameters = {{ "path.id" = "{session.id}", "path.entry" = "{entry}" }}
            # 502 says that an agent failed, as when it is not installed.
            checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "502"]

            [[operations]]
            include-operation-id = "delete"
            parameters = {{ "path.id" = "{doomed.id}" }}
        """)
    )
    ran = await real(
        *("run", f"{daemon.url}/openapi.json", "--checks", CHECKS, "--mode", "all"),
        *("--phases", "examples,fuzzing", "--max-examples", 8, "--seed", 1),
        *("--generation-database", "none", "--suppress-health-check", "all"),
        *("--exclude-operation-id", "events"),  # it never ends
        program=[Path(sys.executable).with_name("schemathesis")],
        cwd=tmp_path,
    )
    assert ran.code == 0, ran.out + ran.err
    assert f"Tested: {len(ROUTES)}" in ran.out
    assert (await session.status()).turn > 1
