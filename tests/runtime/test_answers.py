import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from reame.request.prompts import Encoded
from reame.runtime.answers import AnswerReader
from tests.support.scripted import scripted_engine


def test_a_long_streamed_answer_is_read_in_linear_time_and_whole():
    def characters_read(length):
        lengths = []
        chat = SimpleNamespace(read=lambda raw, progress: lengths.append(len(raw)) or (raw, "", []))
        reader = AnswerReader(Encoded([], chat=chat), several_calls=True)
        pieces = [reader.read("x", ended=last, complete=last) for last in [False] * (length - 1) + [True]]
        assert "".join(piece.text for piece in pieces) == "x" * length
        return sum(lengths)

    assert characters_read(20_000) < 5 * characters_read(5_000)


@pytest.mark.parametrize("start", ["stream", "submit"])
def test_others_may_submit_while_an_answer_is_being_read(monkeypatch, start):
    reading, submitted = threading.Event(), threading.Event()

    def read(*arguments, read=AnswerReader.read, **keywords):
        reading.set()
        submitted.wait()
        return read(*arguments, **keywords)

    monkeypatch.setattr(AnswerReader, "read", read)
    with scripted_engine() as engine, ThreadPoolExecutor() as others:
        try:
            first = getattr(engine, start)("One", max_tokens=50)
            assert reading.wait(60)
            second = others.submit(engine.submit, "Two", max_tokens=2).result(60)
        finally:
            submitted.set()
        assert [len(each.result().tokens) for each in (first, second)] == [50, 2]
