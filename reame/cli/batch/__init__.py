"""`reame batch`: every row of a file, or every document of a folder."""

from pathlib import Path
from typing import Annotated

import typer

from reame.cli import terminal
from reame.cli.batch import learning_flags
from reame.cli.flags import SERVER_ONLY, ConfigFile, Model, parse_flags, with_setting_flags
from reame.cli.read import INPUT_HELP, Encoding, HeaderLine, Sheet
from reame.cli.sampling import (
    BestOf,
    Label,
    Labels,
    MaxTokens,
    Schema,
    Seed,
    System,
    read_sampling,
    split_list,
)
from reame.config import load_settings
from reame.config.settings import SPECS
from reame.errors import ConfigError

_FOR_A_SERVER = ("api_key", "parallel", "private", "retain")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".jsonl", ".json")


@with_setting_flags(without=set(SERVER_ONLY) - {"api_key"})
def batch(
    model: Model = None,
    source: Annotated[str | None, typer.Argument(metavar="INPUT", help=INPUT_HELP)] = None,
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where the rows go: .csv, .tsv, .xlsx or .jsonl."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that Reame did not write, or that was edited.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: HeaderLine = None,
    prompt: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help='What to ask of each row, with its columns in braces: "Tag: {title}".'
        ),
    ] = None,
    learn: learning_flags.Learn = None,
    examples: learning_flags.Examples = None,
    task: learning_flags.TaskName = None,
    precision: learning_flags.Precision = None,
    teacher: learning_flags.Teacher = None,
    teacher_model: learning_flags.TeacherModel = None,
    teacher_key: learning_flags.TeacherKey = None,
    teacher_timeout: learning_flags.TeacherTimeout = None,
    system: System = None,
    labels: Labels = None,
    label: Label = None,
    schema: Schema = None,
    best_of: BestOf = None,
    review: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to list the rows to check, least sure first.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Try N rows, and say how long the rest will take.")
    ] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Check against these columns or, for a folder, this table."),
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Have a running Reame compute, and load no model.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compute on every machine of a Ray cluster.")
    ] = None,
    max_tokens: MaxTokens = None,
    temperature: Annotated[
        float,
        typer.Option(metavar="T", help="0, the default, takes the likeliest token.", show_default=False),
    ] = 0.0,
    seed: Seed = None,
    config: ConfigFile = None,
    **flags: object,
) -> None:
    """Label, extract from or answer every row of a file or folder.

    With --learn, it learns from the rows that are filled in, and fills in the others.
    The same command resumes a job that was stopped, and after an edit computes only the rows that changed.
    MODEL may be left out with --server, or with a --config file that names it.
    """
    from reame.batch.arguments import Arguments
    from reame.cli.batch.steps import run_job
    from reame.cli.batch.workers import worker_for

    if source is None:
        model, source = None, model
    for flag, text in {"--prompt": prompt, "--system": system}.items():
        terminal.check_text(text, flag)
    given = parse_flags(flags)
    settings = load_settings({"model": model, **given}, config)
    if server is not None and ray is not None:
        raise ConfigError("The rows go either to --server or to --ray. Leave out one.")
    if server is not None:
        if stray := [SPECS[name].flag for name in given if name not in _FOR_A_SERVER]:
            raise ConfigError(f"{stray[0]} has no effect with --server, which has settings of its own.")
    elif "api_key" in given:
        raise ConfigError("--api-key has no effect without --server.")
    if source is None or (settings.model is None and server is None):
        raise ConfigError(
            "Name a model and an input, as in 'reame batch smollm2-360m tickets.csv -o out.csv'."
        )

    sampling = read_sampling(
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
        best_of=best_of,
        schema=schema,
        labels=labels,
        label=label,
    )
    learning = learning_flags.read(learn, examples, task, precision, sampling)
    teacher_flags = learning_flags.read_teacher(
        teacher, teacher_model, teacher_key, teacher_timeout, learning
    )
    if learning and output and not review:
        review = output.with_stem(f"{output.stem}.review")
    tables = [each for each in expect or () if each.lower().endswith(_TABLES)]
    if len(tables) > 1:
        raise ConfigError("--expect takes one file of right answers.")
    if precision is not None and not (expect or learning):
        raise ConfigError("--precision needs right answers to go by. Name them with --learn or --expect.")
    arguments = Arguments(
        source=source,
        output=output,
        review=review,
        sample=sample,
        expect=split_list([each for each in expect or () if each not in tables], "--expect"),
        truths=Path(tables[0]).expanduser() if tables else None,
        precision=precision,
        prompt=prompt,
        system=system,
        sampling={name: value for name, value in sampling.items() if value is not None},
        encoding=encoding,
        sheet=sheet,
        header=header,
        overwrite=overwrite,
        keeps_scans=bool(settings.cache_mb) and not settings.private,
    )
    if learning:
        from reame.cli.batch.learning import run_learning

        is_whole = run_learning(arguments, learning, teacher_flags, settings, server=server, ray=ray)
    else:
        is_whole = run_job(arguments, settings, lambda: worker_for(settings, server=server, ray=ray))
    if not is_whole:
        raise typer.Exit(1)
