"""Gets one step's reply: the snapshot, the hooks, the request, and the retries."""

import asyncio
import random
import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from midturn.agents.native.prompt import system_prompt
from midturn.agents.protocol import Host, Step
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.events import ConfigDrifted, Notice, Retry
from midturn.core.hooks import ContextHook, ProviderPayloadHook, ProviderRequestHook
from midturn.core.messages import AssistantMessage, Message, ToolCall
from midturn.core.resources import Resources, StreamOptions, legal_name
from midturn.providers.apis.wire import Request, encode
from midturn.providers.client import body_of, send
from midturn.providers.conversation import Conversation, Rendered
from midturn.providers.directory import Directory
from midturn.providers.draft import Block
from midturn.providers.failures import Failure
from midturn.providers.http import Http
from midturn.providers.target import Target
from midturn.providers.transcript import Transcript

LONG_BACKLOG = 1000  # messages; more would hold up the event loop for over 10 ms
FIRST_DELAY = 0.5  # seconds; it doubles with each retry


class Replies:
    def __init__(self, host: Host, directory: Directory, http: Http) -> None:
        self._host, self._directory, self._http = host, directory, http
        self._transcript: Transcript | None = None
        self._system: tuple[Resources, str, str] | None = None  # with what it was made from
        self._stale = False
        self._served: tuple[str, str | None] | None = None  # who was last asked, and who answered

    async def next(self) -> tuple[Step, AssistantMessage]:
        """Raises `AgentError`. Each attempt takes a new snapshot, as a wait can be long."""
        host, retries, refused_by = self._host, 0, None
        while True:
            step = await host.begin_step()
            transcript = self._transcript_for(step)
            conversation = await self._conversation(step, transcript.target)
            conversation = replace(conversation, unsigned=refused_by is transcript)
            rendered = await self._render(transcript, conversation)
            await self._announce_stale(rendered)
            try:
                return step, await self._ask(step, rendered)
            except Failure as failure:
                if failure.signature and rendered.signed:
                    refused_by, delay = transcript, 0.0
                    text = f"The earlier thinking is left out, since it was refused. {failure}"
                    await host.report(Notice("thinking_refused", text))
                else:
                    delay = _delay(failure, retries, rendered.request.options)
                retries += 1
                await host.report(Retry(retries, delay, str(failure)))
            await asyncio.sleep(delay)

    def _transcript_for(self, step: Step) -> Transcript:
        try:
            target = self._directory.target(step.config.model or "")
        except InvalidInput as error:
            raise AgentError(str(error), "auth") from None
        if self._transcript is None or self._transcript.target is not target:
            self._transcript = Transcript(target)
        return self._transcript

    async def _conversation(self, step: Step, target: Target) -> Conversation:
        host, options = self._host, step.options
        messages: Sequence[Message] = step.messages
        if host.has_hook(ContextHook.name):
            # Copies, as a hook may change the list that it is given, or keep the one it gives.
            messages = list((await host.run_hook(ContextHook(messages=list(messages)))).messages)
        if host.has_hook(ProviderRequestHook.name):
            options = replace(options, headers=dict(options.headers))
            hook = ProviderRequestHook(model=target.info.id, options=options)
            options = (await host.run_hook(hook)).options
        resources, permission = step.resources, step.baseline.permission
        if not self._system or self._system[:2] != (resources, permission):
            text = system_prompt(resources, host.workspace.root, permission)
            self._system = (resources, permission, text)
        return Conversation(
            system=self._system[2],
            messages=messages,
            tools={name: tool.spec for name, tool in step.tools.items()},
            active=step.config.tools,
            initial=step.baseline.tools,
            effort=step.config.effort,
            options=options,
            cache_key=host.session_id,
        )

    async def _render(self, transcript: Transcript, conversation: Conversation) -> Rendered:
        if transcript.backlog(conversation.messages) < LONG_BACKLOG:
            return transcript.render(conversation)
        self._transcript = None  # if this is cancelled, the thread goes on with it alone
        rendered = await asyncio.to_thread(transcript.render, conversation)
        self._transcript = transcript
        return rendered

    async def _announce_stale(self, rendered: Rendered) -> None:
        """Once for each change that voids signatures, and not at every request after it."""
        if rendered.newly_stale and not self._stale:
            await self._host.report(
                Notice(
                    "thinking_left_out",
                    "Earlier thinking is left out of requests from here on: it was signed for "
                    "instructions, tools or messages that have since changed.",
                )
            )
        self._stale = rendered.newly_stale

    async def _ask(self, step: Step, rendered: Rendered) -> AssistantMessage:
        asked, body = rendered.request.target.info.id, await self._payload(rendered.request)
        reply = await send(self._http, rendered, body, self._host.stream)
        if reply.model != asked and (asked, reply.model) != self._served:
            await self._host.report(ConfigDrifted("model", asked, reply.model))
        self._served = (asked, reply.model)
        return replace(reply, content=tuple(_with_own_name(each, step) for each in reply.content))

    async def _payload(self, request: Request) -> bytes:
        target, body = request.target, body_of(request)
        if not self._host.has_hook(ProviderPayloadHook.name):
            return body
        payload = msgspec.json.decode(body)
        hook = ProviderPayloadHook(model=target.info.id, api=target.api, payload=payload)
        return encode((await self._host.run_hook(hook)).payload)


def _delay(failure: Failure, retries: int, options: StreamOptions) -> float:
    """How long to wait before the next attempt. Raises `AgentError` if there is to be none."""
    asked = failure.delay
    if (
        not failure.transient
        or retries >= options.max_retries
        or (asked or 0) > options.max_retry_delay
    ):
        raise AgentError(
            str(failure), failure.kind, time.time() + asked if asked else None
        ) from None
    if asked is not None:
        return asked
    # The jitter keeps sessions that failed together from coming back together.
    return min(FIRST_DELAY * 2.0 ** min(retries, 20), options.max_retry_delay) * random.uniform(
        0.75, 1
    )


def _with_own_name(block: Block, step: Step) -> Block:
    if isinstance(block, ToolCall) and block.name not in step.tools:
        name = next((name for name in step.tools if legal_name(name) == block.name), block.name)
        return replace(block, name=name)
    return block
