"""The providers that need no settings, with their quirks."""

from typing import Any

from msgspec import Struct

from midturn.settings.schema import Settings


class Builtin(Struct, frozen=True, kw_only=True):
    api: str
    base_url: str
    base_url_env: str | None = None  # the variable by which the vendor's own SDK is redirected
    key_envs: tuple[str, ...] = ()  # none: a local server, which is asked for its models
    preferred: tuple[str, ...] = ()  # the first of these that the catalogue has is the default
    images: bool = False  # whether a model that the catalogue lacks is taken to see them
    quirks: dict[str, Any] = {}


_COMPATIBLE = {"max_tokens_field": "max_tokens", "temperature_with_thinking": True}

BUILTIN = {
    "anthropic": Builtin(
        api="anthropic",
        base_url="https://api.anthropic.com",
        base_url_env="ANTHROPIC_BASE_URL",
        key_envs=("ANTHROPIC_API_KEY",),
        images=True,
        preferred=("claude-sonnet-5-6", "claude-sonnet-5-5"),
    ),
    "openai": Builtin(
        api="openai-responses",
        base_url="https://api.openai.com/v1",
        base_url_env="OPENAI_BASE_URL",
        key_envs=("OPENAI_API_KEY",),
        images=True,
        preferred=("gpt-6.2-sol", "gpt-5.5"),
        quirks={"tool_changes": "allow", "cache": "key"},
    ),
    "google": Builtin(
        api="gemini",
        base_url="https://generativelanguage.googleapis.com",
        base_url_env="GOOGLE_GEMINI_BASE_URL",
        key_envs=("GOOGLE_API_KEY", "GEMINI_API_KEY"),  # in the order of Google's SDK
        images=True,
        preferred=("gemini-3.8-flash", "gemini-flash-latest"),
    ),
    "openrouter": Builtin(
        api="openai-chat",
        base_url="https://openrouter.ai/api/v1",
        key_envs=("OPENROUTER_API_KEY",),
        preferred=("anthropic/claude-sonnet-5.6", "anthropic/claude-sonnet-5.5"),
        quirks=_COMPATIBLE | {"effort_field": "reasoning.effort"},
    ),
    "deepseek": Builtin(
        api="openai-chat",
        base_url="https://api.deepseek.com",
        key_envs=("DEEPSEEK_API_KEY",),
        preferred=("deepseek-v4-pro",),
        quirks=_COMPATIBLE
        | {
            "reasoning_content": True,
            "thinking_on": {"thinking": {"type": "enabled"}},
            "thinking_off": {"thinking": {"type": "disabled"}},
        },
    ),
    "mistral": Builtin(
        api="openai-chat",
        base_url="https://api.mistral.ai/v1",
        key_envs=("MISTRAL_API_KEY",),
        preferred=("mistral-medium-latest",),
        quirks=_COMPATIBLE
        | {"call_id": "[a-zA-Z0-9]{9}", "user_after_tool": False, "stream_usage": False},
    ),
    "ollama": Builtin(api="openai-chat", base_url="http://127.0.0.1:11434/v1", quirks=_COMPATIBLE),
    "llamacpp": Builtin(
        api="openai-chat",
        base_url="http://127.0.0.1:8080/v1",
        quirks=_COMPATIBLE
        | {
            "tool_changes": "narrow",
            "reports_model": False,  # it names the file that it loaded, whatever was asked for
            "thinking_on": {"chat_template_kwargs": {"enable_thinking": True}},
            "thinking_off": {"chat_template_kwargs": {"enable_thinking": False}},
        },
    ),
}

# On any provider: the API, a pattern for the start of the model's name, and that model's quirks.
MODEL_QUIRKS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("anthropic", r"claude-(3|\w+-4|\w+-5(-\d{8})?$)", {"prefix_binding": False}),
    ("anthropic", r"claude-(3|\w+-4(-[0-5])?(-\d{8})?$)", {"thinking": "budget"}),
    (
        "anthropic",
        r"claude-(opus-4-8|(opus|fable|mythos)-5|\w+-5-\d\b)",
        {"tool_changes": "append"},
    ),
    ("anthropic", r"claude-(opus-5|\w+-5-\d\b)", {"append_effort": True}),
    ("openai-responses", r"gpt-6(\.\d+)?-astra(?!.*pro)", {"append_effort": True}),
    ("openai-chat", r"gpt-5\.4", {"effort_with_tools": False}),
    ("openai-chat", r"~?anthropic/", {"cache": "mark"}),
    (
        "gemini",
        r"gemini-2",
        {"thinking": "budget", "thought_signatures": False, "result_images": False},
    ),
)


def key_variables(settings: Settings) -> frozenset[str]:
    """Every environment variable that holds a provider's key."""
    named = (provider.api_key_env for provider in settings.providers.values())
    return frozenset(filter(None, named)).union(*(b.key_envs for b in BUILTIN.values()))
