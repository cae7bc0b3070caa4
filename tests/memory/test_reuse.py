import os
import stat

import pytest

from reame import Engine
from reame.config import load_settings
from reame.errors import ModelError
from reame.memory import weights
from reame.startup.loading import load_model
from reame.startup.planning import make_plan
from tests.memory.children import save_a_chat
from tests.memory.helpers import (
    GREEDY,
    ask,
    cached,
    eventually,
    files,
    flush,
    leave_the_model,
    memory,
    prose,
    requests_held,
    start,
    user,
)
from tests.support.scripted import BLOCK, scripted_backend, scripted_engine

DOCUMENT = prose(0, 43)


@pytest.fixture(params=["ram", "disk"])
def later(request):
    """A function that gives an engine whose only source is one tier, filled by `earlier(engine)`."""
    engines = []

    def engine_after(earlier, rewinds=True):
        engines.append(start(rewinds, cache_mb=0) if request.param == "ram" else start(rewinds))
        earlier(engines[0])
        if request.param == "ram":
            leave_the_model(engines[0])
        else:
            engines[0].close()
            engines.append(start(rewinds, ram_cache_mb=0))
        return engines[-1]

    yield engine_after
    for engine in engines:
        engine.close()


@pytest.mark.parametrize("shared", [1, 7, 8, 9, 29, 43])
def test_reuse_is_exact_to_the_token(later, shared):
    engine = later(lambda engine: ask(engine, DOCUMENT))
    assert cached(engine, DOCUMENT[:shared] + "?and more") == shared


def test_generated_tokens_are_reused(later, rewinds):
    replies = []
    engine = later(lambda engine: replies.append(ask(engine, DOCUMENT, max_tokens=20)), rewinds)
    history = [*DOCUMENT.encode(), *replies[0].tokens]
    assert cached(engine, [*history, 1, 2, 3]) == len(history) - 1


def test_a_recurrent_model_resumes_where_earlier_prompts_parted(later):
    def two_questions(engine):
        ask(engine, DOCUMENT + "1st question")
        assert cached(engine, DOCUMENT + "2nd question") == 0

    assert cached(later(two_questions, rewinds=False), DOCUMENT + "3rd question") == len(DOCUMENT)


def test_a_recurrent_model_resumes_at_a_breakpoint(later):
    def messages(question):
        return user([{"text": DOCUMENT, "prompt_cache_breakpoint": {"mode": "explicit"}}, {"text": question}])

    engine = later(lambda engine: ask(engine, messages("Why?")), rewinds=False)
    assert cached(engine, messages("How?")) == 1 + len("user\n") + len(DOCUMENT)


def test_a_warmed_document_is_not_computed_again(later, rewinds):
    engine = later(lambda engine: engine.warm(user(DOCUMENT)), rewinds)
    assert cached(engine, user(DOCUMENT + " Why?")) == 1 + len("user\n") + len(DOCUMENT)


def test_warming_gives_way_to_requests():
    backend = scripted_backend()
    with scripted_engine(backend, speculation="off") as engine:
        with requests_held(engine):
            warming = engine._warm(prose(1, 200), False, {})
            eventually(lambda: engine.stats().requests_running == 1)
            request = engine.submit("abc", **GREEDY)
            eventually(lambda: engine.stats().requests_running == 2)
        request.result()
        assert warming.result().usage.prompt_tokens == 200
    assert backend.passes[:6] == [3, 1, 1, 1, 1, 1]


def test_other_numerics_or_another_salt_is_a_miss():
    with start() as engine:
        ask(engine, DOCUMENT, cache_salt="a")
    with start(numerics="other") as engine:
        assert cached(engine, DOCUMENT[:20], cache_salt="a") == 0
    with start() as engine:
        assert cached(engine, DOCUMENT) == cached(engine, DOCUMENT, cache_salt="b") == 0
        assert cached(engine, DOCUMENT, cache_salt="a") == len(DOCUMENT) - 1


def test_another_kv_type_is_a_miss(tiny_model):
    def reused(kv_cache_type):
        settings = {"kv_cache_type": kv_cache_type, "context_length": 256, "threads": 1, "replay": False}
        with Engine(tiny_model("llama"), **settings) as engine:
            return engine.complete([*range(10, 30)], **GREEDY).usage.cached_tokens

    assert [reused("f16"), reused("q8_0"), reused("q8_0")] == [0, 0, 19]


def test_a_file_swapped_under_the_same_name_size_and_date_is_a_miss(tmp_path):
    model = tmp_path / "model.gguf"
    model.write_bytes(b"first")
    with start(parts=(model,)) as engine:
        ask(engine, DOCUMENT)
    before = model.stat()
    model.write_bytes(b"other")
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    with start(parts=(model,)) as engine:
        assert cached(engine, DOCUMENT) == 0

    (copy := tmp_path / "copy.gguf").write_bytes(b"first")
    with start(parts=(copy,), name="renamed") as engine:
        assert cached(engine, DOCUMENT) == len(DOCUMENT) - 1


def test_a_file_swapped_while_it_loads_is_refused(tiny_model, tmp_path):
    (path := tmp_path / "model.gguf").write_bytes(tiny_model("llama").read_bytes())
    settings = load_settings({"model": path, "context_length": 256, "threads": 1})
    model = load_model(make_plan(settings))
    path.write_bytes(b"another")
    with pytest.raises(ModelError, match="changed while"):
        Engine._around(model, settings)


def test_the_weights_are_read_once(tmp_path, monkeypatch):
    (model := tmp_path / "model.gguf").write_bytes(b"weights")
    with start(parts=(model,)) as engine:
        first = memory(engine).identity.weights
    monkeypatch.delattr(weights, "hashlib")
    with start(parts=(model,)) as engine:
        assert memory(engine).identity.weights == first


def test_no_disk_budget_means_no_file(reame_home):
    with start(cache_mb=0, replay=True) as engine:
        engine.warm(DOCUMENT)
        assert cached(engine, DOCUMENT + "?", user="ann") == len(DOCUMENT)
    assert not reame_home.exists()


def test_no_ram_budget_means_nothing_in_ram():
    with start(ram_cache_mb=0, cache_mb=0, replay=True) as engine:
        ask(engine, DOCUMENT)
        leave_the_model(engine)
        assert cached(engine, DOCUMENT) == engine.stats().ram_cache_bytes == 0


def test_cache_prompt_false_reads_and_leaves_nothing():
    with start(replay=True) as engine:
        ask(engine, DOCUMENT)
        flush(engine)
        before = {path: path.read_bytes() for path in files() if not path.name.endswith("-shm")}
        in_ram = engine.stats().ram_cache_bytes
        assert cached(engine, DOCUMENT, cache_prompt=False) == 0
        ask(engine, prose(1, 30), cache_prompt=False, user="ann")
        flush(engine)
        assert {path: path.read_bytes() for path in files() if not path.name.endswith("-shm")} == before
        assert engine.stats().ram_cache_bytes == in_ram
        assert cached(engine, prose(1, 30)) == 0


def test_files_are_the_owners_alone(reame_home):
    umask = os.umask(0)
    try:
        with start() as engine:
            save_a_chat(engine, "hello")
            engine.forget("nobody")
            paths = [reame_home, *reame_home.rglob("*")]
            assert {".kv", ".sqlite", ".sqlite-wal", ".jsonl"} <= {path.suffix for path in paths}
            assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    finally:
        os.umask(umask)


def test_the_archive_drafts_after_a_restart_and_only_in_its_own_space():
    def accepted(**options):
        with start() as engine:
            flush(engine)
            return ask(engine, DOCUMENT, max_tokens=60, **options).timings.draft_n_accepted

    assert accepted() == 0
    assert accepted() > 0
    assert accepted(cache_salt="other") == 0


def test_what_comes_from_the_disk_stays_in_ram():
    with start() as engine:
        ask(engine, DOCUMENT)
    with start() as engine:
        ask(engine, DOCUMENT + "?")
        flush(engine)
        for path in files():
            if path.suffix == ".kv":
                path.unlink()
        leave_the_model(engine)
        assert cached(engine, DOCUMENT + "!") == len(DOCUMENT)


def make_hot(text):
    with start() as engine:
        for question in "12":
            ask(engine, text + question)
        ask(engine, prose(9, 40))


def test_hot_prefixes_return_to_ram_and_others_do_not():
    make_hot(prose(0, 4 * BLOCK))
    with start() as engine:
        eventually(lambda: memory(engine).tiers.ram.blocks.totals().entries == 4)
        memory(engine).tiers.disk_barred = True
        assert cached(engine, prose(0, 4 * BLOCK) + "3") == 4 * BLOCK
        assert cached(engine, prose(9, 40)) == 0


def test_outdated_hot_prefixes_are_recomputed_from_their_tokens(rewinds):
    make_hot(prose(0, 4 * BLOCK))
    with start(rewinds, numerics="upgraded") as engine:
        eventually(lambda: engine.stats().tokens_computed == 4 * BLOCK)
    with start(rewinds, numerics="upgraded") as engine:
        assert cached(engine, prose(0, 4 * BLOCK) + "3") == 4 * BLOCK
