"""What a request's options add to its conversation. None of it enters a session's history."""

from dataclasses import dataclass, field, replace
from typing import Any

from reame.request import labels, tools
from reame.request.messages import Conversation
from reame.request.options import Options

_ANY_OBJECT = '{"type": "object"}'


@dataclass(frozen=True, kw_only=True)
class Frame:
    conversation: Conversation
    template_options: dict[str, Any] = field(default_factory=dict)
    plain_history: bool = False
    """Earlier calls and their results are shown as ordinary text."""
    plain_tools: tuple[tools.Tool, ...] = ()
    """Those that the answer may call in the plain form."""
    lead: str = ""
    """The words with which the answer is made to start."""


def frame(conversation: Conversation, options: Options, *, knows_tools: bool) -> Frame:
    """A free choice of tools is left to the template's own form of call, which the model knows best."""
    callable_tools = options.callable_tools
    chooses = bool(callable_tools) and options.tool_choice == "auto"
    own_form = (
        chooses
        and knows_tools
        and not options.json_schema
        and all(t.suits_any_template for t in callable_tools)
    )
    template_shows = knows_tools and (own_form or not chooses)

    if options.system:
        conversation = _opened_with(conversation, options.system)
    if options.tools and options.tool_choice != "none" and not template_shows:
        conversation = conversation.instructed(tools.instruction(options.tools))
    if options.json_schema not in (None, _ANY_OBJECT):
        conversation = conversation.instructed(f"Answer in JSON that fits this schema: {options.json_schema}")
    if options.labels:
        conversation = labels.listing(conversation, options.labels)
    return Frame(
        conversation=conversation,
        template_options={
            "tools": [tool[:3] for tool in options.tools] if template_shows else (),
            "may_call": own_form,
            "several_calls": options.parallel_tool_calls,
            "thinking": options.thinking,
            "constrained": bool(callable_tools or options.json_schema or options.grammar),
            "begun": bool(options.labels) or options.continue_final_message,
            "variables": options.chat_template_kwargs,
        },
        plain_history=not template_shows,
        plain_tools=() if own_form else callable_tools,
        lead=labels.LEAD if options.labels else "",
    )


def _opened_with(conversation: Conversation, system: str) -> Conversation:
    if conversation.system is None:
        return conversation.instructed(system)
    first, *rest = conversation.messages
    lead = f"{system}\n\n"
    breakpoints = [(index, offset + len(lead) * (index == 0)) for index, offset in conversation.breakpoints]
    return replace(
        conversation, messages=[first._replace(content=lead + first.content), *rest], breakpoints=breakpoints
    )
