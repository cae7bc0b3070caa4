"""`reame pull`: fetch a model ahead of its first use."""

from typing import Annotated

import typer


def pull(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A catalog name or a Hugging Face repository.")
    ],
    quant: Annotated[
        str | None, typer.Option(metavar="Q", help="The quantisation, such as Q4_K_M or Q8_0.")
    ] = None,
) -> None:
    """Download a model and print the path of its GGUF file."""
    from reame import models

    print(models.resolve(model, quant=quant, progress=True).path)
