"""`reame run`: one answer, a chat, or a server."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from reame.cli import terminal
from reame.cli.batch.learning_flags import refuse_beside_task
from reame.cli.chat import Chat
from reame.cli.dialogue import Dialogue
from reame.cli.flags import SERVER_ONLY, ConfigFile, Model, parse_flags, with_setting_flags
from reame.cli.loading import load_engine, named_model
from reame.cli.read import Encoding
from reame.cli.sampling import BestOf, Label, Labels, MaxTokens, Schema, Seed, System, read_sampling
from reame.cli.task.answer import answer_by_task
from reame.config import Settings, load_settings
from reame.config.settings import SPECS
from reame.errors import ConfigError


@with_setting_flags()
def run(
    model: Model = None,
    words: Annotated[
        str | None, typer.Argument(metavar="PROMPT", help="What to answer. Piped input goes before it.")
    ] = None,
    *,
    serve: Annotated[bool, typer.Option("--serve", help="Serve the OpenAI API.")] = False,
    config: ConfigFile = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="PROMPT, when the file names the model.")
    ] = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Annotated[
        float | None,
        typer.Option(metavar="T", help="0 takes the likeliest token. Default: 0, or 1 with --serve."),
    ] = None,
    seed: Seed = None,
    best_of: BestOf = None,
    schema: Schema = None,
    labels: Labels = None,
    label: Label = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Answer by this task, from its examples.")
    ] = None,
    encoding: Encoding = None,
    **flags: object,
) -> None:
    """Answer a prompt, chat, or serve a model.

    With --serve, the flags --system, --max-tokens, --temperature, --seed, --best-of, --schema and --labels
    apply to requests that do not choose their own.
    """
    if words is not None and prompt is not None:
        raise ConfigError("Give the prompt once: as an argument or with --prompt.")
    prompt = words if prompt is None else prompt
    terminal.check_text(prompt, "The prompt")
    terminal.check_text(system, "--system")
    settings = load_settings({"model": model, **parse_flags(flags)}, config)
    named_model(settings)
    sampling = read_sampling(
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
        best_of=best_of,
        schema=schema,
        labels=labels,
        label=label,
    )

    if task is not None:
        shaping = {"serve": serve or None, "system": system} | sampling
        refuse_beside_task(shaping, "--task")
    if serve:
        if prompt is not None:
            raise ConfigError("--serve takes its prompts from clients. Leave out the prompt, or --serve.")
        if encoding is not None:
            raise ConfigError("--encoding has no effect with --serve.")
        _serve(settings, system, sampling)
    else:
        if stray := [SPECS[name].flag for name in SERVER_ONLY if flags[name] is not None]:
            raise ConfigError(f"{stray[0]} has no effect without --serve.")
        if task is not None:
            answer_by_task(settings, task, prompt, encoding)
        else:
            _converse(settings, prompt, system, sampling | {"temperature": temperature or 0.0}, encoding)


def _serve(settings: Settings, system: str | None, sampling: Mapping[str, Any]) -> None:
    from reame import server

    with server.listen(settings) as listener, load_engine(settings) as engine:
        terminal.note(
            f"Serving {engine.name} at {server.url_of(listener)}/v1, and its dashboard at / (Ctrl-C stops it)"
        )
        defaults = server.Defaults(system=system, **sampling)
        server.serve(engine, listener, settings=settings, defaults=defaults)
    server.exit_soon()


def _converse(
    settings: Settings,
    prompt: str | None,
    system: str | None,
    sampling: Mapping[str, Any],
    encoding: str | None,
) -> None:
    document, question = terminal.read_piped(encoding).rstrip("\r\n"), prompt or ""
    has_prompt = bool((document + question).strip())
    if not has_prompt and not terminal.is_interactive():
        raise ConfigError("There is nothing to answer. Give a prompt, pipe one in, or add --serve.")
    with load_engine(settings) as engine:
        conversation = Dialogue(engine, system, {**sampling, "user": terminal.TAG})
        if has_prompt:
            conversation.answer(question, document)
        else:
            Chat(conversation, encoding).run(engine.name)
