import gc
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from reame.errors import GenerationError
from reame.memory.writer import Operation, Writer
from tests.memory.children import DOCUMENTS, save_a_chat
from tests.memory.helpers import PATIENCE, ask, cached, cold_tokens, eventually, memory, prose, start


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("reame-")}


@pytest.mark.parametrize("seed", range(3))
def test_closing_under_every_kind_of_call_ends_each_with_one_clear_error(seed):
    cold_tokens("start the cold engine's threads")
    before, engine, calls = our_threads(), start(replay=True), []
    kinds = [
        lambda number: ask(engine, prose(number, 30), user="ann"),
        lambda number: ask(engine, DOCUMENTS[0], user=f"user {number}"),
        lambda number: engine.warm(prose(number, 30)),
        lambda number: save_a_chat(engine, "hello"),
        lambda number: engine.forget("ann"),
        lambda number: engine.stats(),
    ]

    def keep_calling(kind):
        with pytest.raises(GenerationError, match="closed"):
            for number in range(10**9):
                kind(number)
                calls.append(kind)
                time.sleep(0.001)

    with ThreadPoolExecutor(len(kinds)) as pool:
        callers = [pool.submit(keep_calling, kind) for kind in kinds]
        try:
            eventually(lambda: len(calls) > 30 * seed)
        finally:
            engine.close()
        for caller in callers:
            caller.result(PATIENCE)
    assert our_threads() <= before


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_engine_collected_on_one_of_its_own_threads_closes_and_keeps_its_cache():
    cold_tokens("start the cold engine's threads")
    before, engine = our_threads(), start()
    ask(engine, DOCUMENTS[0])
    writer, engine.cycle = memory(engine).tiers.writer, engine
    gc.disable()
    try:
        del engine
        writer.submit(Operation(gc.collect))
        eventually(lambda: our_threads() <= before)
    finally:
        gc.enable()
    with start() as engine:
        assert cached(engine, DOCUMENTS[0]) == 19


def test_a_thread_that_outlives_the_main_one_is_served_and_the_exit_flushes(pytestconfig):
    with start() as engine:
        ask(engine, DOCUMENTS[0])
    program = f"""
import threading
from tests.support.scripted import scripted_engine

def work():
    threading.main_thread().join()
    for document in {DOCUMENTS[:2]}:
        print(engine.complete(document, max_tokens=2).usage.cached_tokens)

engine = scripted_engine()
threading.Thread(target=work).start()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=60
    )
    assert (done.stdout.split(), done.stderr) == (["19", "0"], "")
    with start() as engine:
        assert cached(engine, DOCUMENTS[1]) == 19


def test_the_writer_outlives_any_task_and_a_flush_never_hangs(caplog):
    writer, done = Writer(capacity=1 << 20), []
    writer.submit(Operation(lambda: 1 / 0))
    writer.submit(Operation(lambda: done.append(1)))
    writer.flush()
    assert done == [1]
    writer.close()
    writer.flush()
    assert [record.levelname for record in caplog.records] == ["ERROR"]
    caplog.clear()


def test_closing_frees_the_model_without_a_collection():
    gc.disable()
    try:
        with start() as engine:
            ask(engine, DOCUMENTS[0])
            model = weakref.ref(engine._runtime.runner.native)
        assert model() is None
    finally:
        gc.enable()
