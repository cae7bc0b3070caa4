"""Who races: a name, and the command that starts an OpenAI server on the loopback interface."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import RaceError

_SERVE = ("run", "{model}", "--serve", "--port", "{port}")


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    """Words that may hold `{model}` and `{port}`."""
    scores_labels: bool = False

    def argv(self, model: Path, port: int) -> list[str]:
        # Not str.format: other braces, such as a JSON argument's, belong to the command.
        return [word.replace("{port}", str(port)).replace("{model}", str(model)) for word in self.command]

    def variables(self, port: int, folder: Path) -> dict[str, str]:
        """What it needs in its environment. `folder` is its own, and outlives a restart."""
        return {}

    def introduce(self, model: Path, port: int, folder: Path) -> None:
        """Tell a server that is listening of its model, if its command could not."""

    def choice_among(self, labels: tuple[str, ...]) -> dict[str, object]:
        """The fields by which it is best asked for one of the labels."""
        if self.scores_labels:
            return {"labels": labels}
        schema = {"name": "label", "schema": {"type": "string", "enum": labels}}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}


class Ollama(Contender):
    """It takes its address from the environment, and serves only models that it has imported."""

    def variables(self, port: int, folder: Path) -> dict[str, str]:
        own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models")}
        return own | {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}

    def introduce(self, model: Path, port: int, folder: Path) -> None:
        # A link spares the model's path the quoting of a Modelfile.
        (folder / "raced.gguf").unlink(missing_ok=True)
        (folder / "raced.gguf").symlink_to(model.resolve())
        (folder / "Modelfile").write_text("FROM ./raced.gguf\n")
        command = [self.command[0], "create", "raced", "--file", str(folder / "Modelfile")]
        done = subprocess.run(command, env=os.environ | self.variables(port, folder), capture_output=True)
        if done.returncode:
            reason = done.stderr.decode(errors="replace")[-500:]
            raise RaceError(f"{self.name} could not import the model: {reason}")


def reame() -> Contender:
    return Contender("reame", (sys.executable, "-m", "reame", *_SERVE), scores_labels=True)


def release(program: str) -> Contender:
    """Another installation of Reame, such as an older one."""
    return Contender("release", (program, *_SERVE), scores_labels=True)


def llama_server(program: str) -> Contender:
    """The baseline, with its defaults.

    They suit a race: a thread for each physical core, and four slots that share the model's whole trained
    context and a prompt cache in RAM.
    """
    return Contender(
        "llama-server", (program, "--model", "{model}", "--host", "127.0.0.1", "--port", "{port}")
    )


def ollama(program: str) -> Contender:
    """The caller's `OLLAMA_*` variables are its flags."""
    return Ollama("ollama", (program, "serve"))


def openvino(words: list[str]) -> Contender:
    """The words are a Python that has OpenVINO GenAI, its export of the model, and any `NAME=VALUE`."""
    if len(words) < 2 or not all("=" in setting for setting in words[2:]):
        raise RaceError("--openvino takes PYTHON FOLDER, and then any number of NAME=VALUE.")
    python, folder, *settings = words
    if not (Path(folder) / "openvino_model.xml").is_file():
        raise RaceError(f"{folder} holds no openvino_model.xml. Export the model with optimum-cli.")
    script = str(Path(__file__).with_name("openvino_server.py"))
    return Contender("openvino", (python, "-I", script, "{port}", folder, *settings))


def parse_peer(text: str) -> Contender:
    name, _, command = text.partition("=")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise RaceError(f"The command of --peer {name} cannot be split into words: {error}.") from None
    if not name.strip() or not words:
        raise RaceError(f"--peer takes NAME=COMMAND, not {text!r}.")
    if "{port}" not in command:
        raise RaceError(f"The command of --peer {name} needs {{port}}, where it is told which port to use.")
    return Contender(name.strip(), tuple(words))


def check(contenders: list[Contender]) -> None:
    """Refuse now what would otherwise fail minutes into the race."""
    names = [contender.name for contender in contenders]
    for contender in contenders:
        if names.count(contender.name) > 1:
            raise RaceError(f"Two contenders are called {contender.name}.")
        if not shutil.which(contender.command[0]):
            raise RaceError(f"Cannot start {contender.name}: {contender.command[0]} is not a program.")
