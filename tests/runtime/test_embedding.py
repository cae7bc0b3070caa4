import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reame
from reame.errors import GenerationError, RequestError
from reame.runtime.states import Reading
from tests.models.bert_checkpoints import CONFIG, forward, random_weights
from tests.support.embedders import write_bert, write_embedder
from tests.support.server import wait_until


def texts_of(count, most_words=12, seed=0):
    generator = random.Random(seed)
    return [
        f"{number} " + " ".join(generator.choices(["a", "b", "the", "7"], k=generator.randint(1, most_words)))
        for number in range(count)
    ]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert") / "bert.gguf")


@pytest.fixture
def engine(bert):
    with reame.Engine(bert, threads=1) as engine:
        yield engine


@pytest.mark.parametrize("kind", ["bert", "encoder", "decoder"])
def test_a_vector_has_the_same_bits_alone_or_batched_on_any_threads(tmp_path, kind):
    path, texts = (
        write_embedder(tmp_path, kind),
        texts_of(48 if kind == "bert" else 12, most_words=20 if kind == "bert" else 12),
    )
    with reame.Engine(path, threads=1) as engine:
        alone = np.concatenate([engine.embed([text]).vectors for text in texts])
    with reame.Engine(path, threads=3 if kind == "bert" else 1) as engine:
        assert np.array_equal(engine.embed(texts).vectors, alone)
        assert np.array_equal(engine.embed(texts[:2]).vectors, alone[:2])  # Too few for a thread each.
    assert len(np.unique(alone, axis=0)) == len(texts)


def test_our_graph_agrees_with_that_of_llama_cpp(bert, engine):
    texts = texts_of(8, most_words=50)
    with reame.Engine(bert, threads=1, kernels="stock") as stock:
        assert engine.embed(texts).vectors == pytest.approx(stock.embed(texts).vectors, abs=2e-3)


@pytest.mark.parametrize("layers", [(1,), (1, 3), (3,), (2, 3)])
def test_every_layer_can_be_read_for_each_token(engine, layers):
    text = "Hello, the CAFÉ 中文 " * 3
    expected = forward(random_weights(), CONFIG, engine.tokenize(text))[np.array(layers) - 1]
    engine.embed([text])  # A pass of the same size, which keeps another layer.
    reading = Reading(token_layers=layers, pooled_layers=layers, unit_length=False)
    [states] = engine._runtime.reader.read([text], reading)
    assert states.tokens.swapaxes(0, 1) == pytest.approx(expected[:, 1:-1], abs=0.02)
    assert states.mean == pytest.approx(expected.mean(axis=1), abs=0.02)
    assert [text[start:end] for start, end in states.spans] == ["Hello", ",", "the", "CAFÉ", "中", "文"] * 3


def test_a_text_longer_than_the_context_is_read_in_windows_but_not_embedded(engine):
    text = "the card " * 100
    [states] = engine._runtime.reader.read([text], Reading(token_layers=(2,)))
    assert [text[start:end] for start, end in states.spans] == text.split()
    assert states.tokens.shape == (200, 1, CONFIG["hidden_size"])
    with pytest.raises(RequestError, match="has 202 tokens, and the context holds 64"):
        engine.embed([text])
    with pytest.raises(RequestError, match=r"has over \d{3} tokens"):
        engine.embed([text * 10_000])


def test_equal_texts_are_computed_once_and_counted(engine):
    assert engine.embed(["the card", "a", "the card"]).tokens == 4 + 3 + 4
    assert engine.stats().tokens_computed == 4 + 3


def test_models_with_one_file_name_have_different_keys(engine, tmp_path):
    with reame.Engine(write_bert(tmp_path / "bert.gguf", seed=1), threads=1) as other:
        assert other.name == engine.name
        assert other.model_key != engine.model_key


def test_it_can_forget_and_cannot_generate(engine):
    assert not any(engine.forget("someone").values())
    for call in (lambda: engine.complete("a"), lambda: engine.warm("a"), lambda: engine.sessions):
        with pytest.raises(RequestError, match="is an embedding model"):
            call()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"dimensions": 65}, "dimensions"),
        ({"tenant": 7}, "tenant"),
        ({"service_tier": "now"}, "service_tier"),
    ],
)
def test_a_bad_option_is_named(engine, options, name):
    with pytest.raises(RequestError, match=f"Invalid {name}"):
        engine.embed(["a"], **options)


class Pause:
    """Holds a call at its first vector, when the engine has only some of its texts."""

    def __init__(self, engine, monkeypatch):
        self.reached, self.over = threading.Event(), threading.Event()
        pool = engine._runtime.embedder.pool

        def pausing(states):
            if not self.reached.is_set():
                self.reached.set()
                self.over.wait()
            return pool(states)

        monkeypatch.setattr(engine._runtime.embedder, "pool", pausing)


def test_a_cancelled_call_stops_computing(engine, monkeypatch):
    pause, call = Pause(engine, monkeypatch), engine.prepare_embedding(texts_of(2000))
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(call.result)
        pause.reached.wait()
        call.cancel()
        pause.over.set()
        with pytest.raises(GenerationError, match="cancelled"):
            result.result()
    assert engine.stats().tokens_computed < 2000


def test_a_cancelled_task_cancels_its_call(engine, monkeypatch):
    pause = Pause(engine, monkeypatch)

    async def cancel_midway():
        task = asyncio.create_task(engine.aembed(texts_of(2000)))
        await asyncio.to_thread(pause.reached.wait)
        task.cancel()
        await asyncio.wait([task])
        pause.over.set()
        return await engine.aembed(["a"])

    assert asyncio.run(cancel_midway()).tokens == 3
    assert engine.stats().tokens_computed < 2000


def test_a_tenant_does_not_wait_for_anothers_flood(minilm):
    with reame.Engine(minilm, threads=1) as engine, ThreadPoolExecutor(8) as threads:
        flood = [engine.prepare_embedding(texts_of(2000, seed=seed), tenant="busy") for seed in range(8)]
        results = [threads.submit(call.result) for call in flood]
        wait_until(lambda: engine.stats().tokens_computed)
        engine.embed(["Where is my card?"], tenant="other")
        assert not any(result.done() for result in results)
        for call in flood:
            call.cancel()


def test_a_task_learns_labels_and_copied_values_from_an_encoder(minilm):
    asks = {
        "lost": ["I lost my card in {}", "My card was stolen in {}"],
        "cash": ["Where is an ATM in {}?", "I need cash in {}"],
    }
    cities = ["Paris", "Rome", "Zürich", "Oslo", "New York", "Lima", "Cairo", "Tokyo"]
    examples = [
        (ask.format(city), {"topic": topic, "city": city})
        for topic in asks
        for ask in asks[topic]
        for city in cities
    ]
    with reame.Engine(minilm, threads=1) as engine:
        task = engine.tasks.open("help")
        task.teach(examples)
        assert task.answer("Someone took my card in Málaga").values == {"topic": "lost", "city": "Málaga"}
