import re
from pathlib import Path

import pytest

from reame.config import Settings, load_settings
from reame.config.settings import SPECS
from reame.errors import ConfigError

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"


@pytest.fixture
def from_ini(tmp_path):
    def load(text, encoding="utf-8", **overrides):
        path = tmp_path / "reame.ini"
        path.write_bytes(text.encode(encoding))
        return load_settings(overrides, path)

    return load


def test_flags_beat_variables_which_beat_the_file(from_ini, monkeypatch):
    monkeypatch.setenv("REAME_PORT", "2")
    monkeypatch.setenv("REAME_PARALLEL", "2")
    monkeypatch.setenv("REAME_THREADS", "")
    settings = from_ini("[model]\nthreads = 1\n[server]\nport = 1\nparallel = 1", port=3, parallel=None)
    assert (settings.threads, settings.parallel, settings.port, settings.cache_mb) == (1, 2, 3, 4096)


def test_zero_and_false_are_values_and_not_unset(from_ini):
    settings = from_ini("[cache]\nmax_size_mb = 9\n[memory]\nuse_mmap = yes", cache_mb=0, use_mmap=False)
    assert (settings.cache_mb, settings.use_mmap) == (0, False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("parallel", 0),
        ("parallel", 65),
        ("parallel", True),
        ("port", "80.5"),
        ("threads", "9" * 5000),
        ("cache_mb", -1),
        ("kernels", "fast"),
        ("use_mmap", "maybe"),
        ("model", 7),
        ("cache_directory", ""),
        ("api_key", ""),
        *(("retain", text) for text in ("30", "0d", "-1d", "1y", "1mo", "d", "9" * 400 + "d")),
        ("private", "maybe"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(ConfigError, match=f"^{name} must be"):
        load_settings({name: value})


@pytest.mark.parametrize(
    ("text", "seconds"), [("30d", 2_592_000), ("1.5 H", 5400), ("2w", 1_209_600), ("10m", 600), ("1s", 1)]
)
def test_retention_is_read_in_any_unit(from_ini, text, seconds):
    settings = from_ini(f"[cache]\nretain = {text}\nprivate = yes\nreplay = off")
    assert (settings.retain, settings.private, settings.replay) == (seconds, True, False)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("REAME_PORT", "http")
    with pytest.raises(ConfigError, match="REAME_PORT must be a whole number from 0 to 65535, not 'http'"):
        load_settings({})


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean 'threads'"):
        load_settings({"n_threads": None})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\ntreads = 2", r"line 2: .*'treads'.* Did you mean 'threads' in \[model\]"),
        ("[model]\nport =", r"Did you mean 'port' in \[server\]"),
        ("[cache]\ncache_mb = 1", r"Did you mean 'max_size_mb' in \[cache\]"),
        ("threads = 2", r"outside a section. Did you mean 'threads' in \[model\]"),
        ("[server]\n\nport = 99999", r"line 3: \[server\] port must be"),
        ("[server]\nport = 1\nport = 2", "line 3: .* already given another value"),
        ("[server\nport = 1", "line 1: expected"),
        ("[model]\npath = 'a.gguf", "line 2: .* quote"),
        ("[server]\napi_key = #x7Yq", "line 2: put a space after '#' for a comment, or quotes"),
        ("[arca]\nremote = somewhere", "must be an address such as"),
        ("GGUF\x03\0\0\0", "is not an INI file"),
    ],
)
def test_a_bad_file_is_explained(from_ini, text, message):
    with pytest.raises(ConfigError, match=message):
        from_ini(text)


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.ini: No such file"):
        load_settings({}, tmp_path / "absent.ini")


def test_empty_values_mean_the_default(from_ini):
    text = "[speculative]\ndraft_model_path =  # none\n[arca]\nremote = ''\n[server]\napi_key =\nport ="
    assert from_ini(text) == Settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_editor_may_have_saved_the_file(from_ini, encoding, newline):
    settings = from_ini(newline.join(["[model]", "path = /m/café.gguf", "threads = 3", ""]), encoding)
    assert (settings.model, settings.threads) == ("/m/café.gguf", 3)


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("api_key = Ab#c;d=%   # comment", "Ab#c;d=%"),
        ("\tAPI-Key:Ab\t; comment", "Ab"),
        ('api_key = "#Ab" # it\'s "quoted"', "#Ab"),
        ("api_key = \u201cAb\u201d", "Ab"),
    ],
)
def test_comments_quotes_and_case(from_ini, line, key):
    settings = from_ini(f"; top\n[ Server ]  # comment\nport = 1\n{line}\n[speculative]\nenabled = No")
    assert (settings.api_key, settings.port, settings.speculation) == (key, 1, "off")


def test_relative_paths_start_at_the_file_and_names_stay_names(from_ini, tmp_path):
    settings = from_ini("[model]\npath = m/a.gguf\n[cache]\ndirectory = kv")
    assert (settings.model, settings.cache_directory) == (str(tmp_path / "m/a.gguf"), tmp_path / "kv")
    assert from_ini("[model]\npath = owner/repository").model == "owner/repository"
    assert from_ini("[cache]\ndirectory = ~/kv").cache_directory == Path.home() / "kv"
    assert load_settings({"model": Path("a.gguf")}).model == "a.gguf"


def test_the_api_key_is_never_shown(from_ini):
    assert "hunter2" not in repr(Settings(api_key="hunter2"))
    for line in ("api_key = hunter2 too", "api_key hunter2", "apikey = hunter2", "api_key = 'hunter2"):
        with pytest.raises(ConfigError) as refusal:
            from_ini(f"[server]\n{line}")
        assert "hunter2" not in str(refusal.value)


def manual_row(spec):
    flag = f"`{spec.flag or 'MODEL'}`"
    default = "unset" if spec.default is None else f"`{str(spec.default).lower()}`"
    default = "from the host" if spec.fitted else default
    cells = [f"`{spec.name}`", flag, f"`[{spec.section}] {spec.key}`", spec.kind.expected, default, spec.help]
    return f"| {' | '.join(cells)} |"


def test_the_manual_lists_every_setting_as_declared():
    rows = [line for line in MANUAL.read_text().splitlines() if line.startswith("| `")]
    assert rows == [manual_row(spec) for spec in SPECS.values()]


def test_the_example_in_the_manual_loads(from_ini, tmp_path):
    example = re.search(r"```ini\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert from_ini(example) == Settings(
        model="smollm2-360m", context_length=8192, cache_directory=tmp_path / "cache", cache_mb=2048
    )
