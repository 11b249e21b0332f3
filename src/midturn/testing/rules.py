"""The rules that differ from one model or server to the next."""

from typing import Literal

from msgspec import Struct

EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


class Rules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one model accepts. Each field is a switch of `ModelServer` and of its `configure`."""

    context_window: int | None = None
    efforts: tuple[str, ...] | None = None  # None takes any level; () is a model without reasoning
    images: bool = True
    other_model_thinking: Literal["drop", "refuse"] = "drop"
    call_id_pattern: str | None = None  # in place of the API's own
    max_request_bytes: int | None = None

    # Anthropic Messages
    prefix_binding: bool = False
    prefix_mismatch: Literal["drop", "refuse"] = "refuse"
    thinking_type: Literal["enabled", "adaptive"] | None = None
    prefill: bool = False
    system_messages: bool = True

    # OpenAI Responses and Chat Completions
    configuration_update: bool = True
    sampling_with_reasoning: bool = False
    max_tokens: bool = True
    effort_with_tools: bool = True
    dialect: Literal["deepseek", "mistral", "ollama", "llama.cpp", "openrouter"] | None = None
    strict_template: bool = False

    # Gemini
    thought_signatures: bool = True
    thinking_budget: tuple[int, int] | None = None

    @property
    def reasons(self) -> bool:
        return self.efforts != ()


MODELS: dict[str, dict[str, object]] = {
    "alpha": {"efforts": ("off", "low", "medium", "high", "xhigh", "max")},
    "beta": {"efforts": ("low", "medium", "high")},
    "plain": {"efforts": (), "images": False},
}
WINDOW = 200_000
