"""A prompt as ACP's blocks, after a transcript of what the agent missed."""

from midturn.agents.acp.schema import Block
from midturn.agents.outside.handoff import said, transcript
from midturn.agents.protocol import Prompt
from midturn.core.messages import Image, Text
from midturn.core.models import ModelInfo


def blocks_for(prompt: Prompt, model: ModelInfo | None, *, images: bool) -> list[Block]:
    content = [
        Text("[an image]") if isinstance(block, Image) and not images else block
        for block in said(prompt.new)
    ]
    if earlier := transcript(prompt.missed, model):
        content.insert(0, Text(earlier))
    blocks = [Block.of(block) for block in content]
    first, *rest = [block for block in blocks if block.text] or [Block("text", "")]
    if first.text and first.text.lstrip().startswith(("/", "$")):
        first.text = f"\N{WORD JOINER}{first.text}"  # else it is one of the agent's commands
    for block in rest:  # some agents join texts with nothing between them
        block.text = f"\n\n{block.text}"
    return blocks
