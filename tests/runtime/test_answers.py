from types import SimpleNamespace

from reame.request.prompts import Encoded
from reame.runtime.answers import AnswerReader


def test_a_long_streamed_answer_is_read_in_linear_time_and_whole():
    def characters_read(length):
        lengths = []
        chat = SimpleNamespace(read=lambda raw, complete: lengths.append(len(raw)) or (raw, "", []))
        reader = AnswerReader(Encoded([], chat=chat), several_calls=True)
        pieces = [reader.read("x", ended=last, complete=last) for last in [False] * (length - 1) + [True]]
        assert "".join(piece.text for piece in pieces) == "x" * length
        return sum(lengths)

    assert characters_read(20_000) < 5 * characters_read(5_000)
