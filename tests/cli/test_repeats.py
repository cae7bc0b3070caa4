import pytest
import typer

from reame.cli import app
from reame.cli.sampling import read_sampling


def flags_of(command, path=()):
    for flag in command.params:
        if isinstance(flag, typer.core.TyperOption) and not (flag.multiple or flag.is_flag):
            yield [*path, flag.opts[0], "1", flag.opts[-1], "2"]
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags_of(inner, (*path, name))


def test_no_command_takes_a_flag_twice_and_drops_one():
    root = typer.main.get_command(app)
    lines = list(flags_of(root))
    assert {"run", "batch", "warm", "cache"} <= {line[0] for line in lines}
    for line in lines:
        with pytest.raises(typer.BadParameter, match="given 2 times"):
            root.main(line, standalone_mode=False)


def test_lists_of_labels_add_up_and_take_descriptions():
    def labels(lists, described=None):
        return read_sampling(best_of=None, schema=None, labels=lists, label=described)["labels"]

    assert labels(["a,b", '"c,d"']) == ["a", "b", "c,d"]
    assert labels(["a,b"], ["b = x, y=z", "c=w"]) == {"a": "", "b": "x, y=z", "c": "w"}
