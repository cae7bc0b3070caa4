import math
import random
from types import SimpleNamespace

import gguf
import pytest

from reame import Engine, ModelError, _native
from reame.config import Settings, load_settings
from reame.host.cores import Cores
from reame.host.ram import GIB, MIB, Ram
from reame.startup.needs import MemoryNeeds
from reame.startup.sizing import fit
from tests.support.tiny_heads import write_qwen
from tests.support.tiny_models import FAMILIES


def needs(**sizes):
    """Like SmolLM2-1.7B, whose KV is 192 KiB a token."""
    usual = {
        "weight_bytes": GIB,
        "kv_values": 96 << 10,
        "state_bytes": 0,
        "quantizes_kv": True,
        "embeds": False,
    }
    return MemoryNeeds(
        "big", [SimpleNamespace(**usual | {"vocabulary": 50000, "trained_context": 32768} | sizes)]
    )


def sized(free, model=None, cores=2, swap=0, kept_kv=None, **given):
    host = Cores(cpus=frozenset(range(cores)), physical=cores, quota=math.inf, nodes=())
    return fit(
        load_settings(given), model or needs(), Ram(total=64 * GIB, free=int(free), swap=swap), host, kept_kv
    )


def shape(sizing):
    return sizing.settings.context_length, sizing.settings.kv_cache_type, sizing.settings.parallel


@pytest.mark.parametrize(
    ("gibibytes", "expected"),
    [
        (32, (8192, "f16", 4)),
        (2.5, (4096, "f16", 4)),
        (1.9, (2048, "f16", 2)),
        (1.45, (512, "f16", 1)),
        (1.38, (512, "q8_0", 1)),
    ],
)
def test_less_memory_takes_context_first_and_then_precision(gibibytes, expected):
    sizing = sized(gibibytes * GIB)

    assert shape(sizing) == expected
    assert needs().total(sizing.settings) + sizing.settings.ram_cache_mb * MIB < gibibytes * GIB


def test_a_kv_type_that_was_kept_stays_and_one_that_could_not_be_kept_is_not_chosen():
    assert shape(sized(1.38 * GIB, kept_kv="f16")) == (512, "f16", 1)
    assert shape(sized(32 * GIB, kept_kv="q8_0")) == (8192, "q8_0", 4)
    assert shape(sized(1.38 * GIB, cache_mb=0)) == (512, "f16", 1)


def test_swap_and_paging_are_used_to_keep_a_useful_context_and_for_no_more():
    assert shape(sized(1.35 * GIB, swap=8 * GIB)) == (4096, "f16", 4)
    assert shape(sized(2 * GIB, use_mmap=True)) == (4096, "f16", 4)


def test_a_step_down_is_announced(tiny_model, monkeypatch, caplog):
    Engine(tiny_model("llama"), threads=1).close()
    assert caplog.text == ""

    monkeypatch.setattr(Ram, "find", lambda: Ram(total=GIB, free=170 * MIB))
    Engine(tiny_model("llama"), threads=1, parallel=2).close()
    assert "runs with --ctx 512." in caplog.text


def test_an_embedder_and_a_draft_model_need_no_more_than_their_own_context():
    embedder = needs(embeds=True, trained_context=4096)
    pair = MemoryNeeds("pair", [*needs().models, *needs(trained_context=512).models])
    huge = load_settings({"context_length": 1 << 24})

    assert sized(32 * GIB, embedder).settings.context_length == 2048
    assert (embedder.cells(huge), pair.cells(huge)) == ([4096], [1 << 24, 512])


def test_settings_that_were_never_loaded_are_fitted_too(tiny_model):
    with Engine.from_settings(Settings(model=str(tiny_model("llama")))) as engine:
        assert engine.context_length == 1024


def test_cheap_kv_and_many_cores_get_more_but_never_beyond_the_model_s_own_context():
    assert shape(sized(32 * GIB, needs(kv_values=14 << 10), cores=16)) == (32768, "f16", 8)
    assert shape(sized(32 * GIB, needs(trained_context=2048))) == (2048, "f16", 4)


def test_recurrent_states_count_and_odd_heads_are_never_quantised():
    assert sized(2 * GIB, needs(kv_values=1024, state_bytes=50 * MIB)).settings.parallel < 4
    assert sized(1.38 * GIB, needs(quantizes_kv=False)).settings.kv_cache_type == "f16"


def test_what_is_set_stays_and_the_rest_fits_around_it():
    assert shape(sized(2.5 * GIB, context_length=8192, parallel=7)) == (8192, "q8_0", 7)
    assert shape(sized(1.9 * GIB, kv_cache_type="f16")) == (2048, "f16", 2)
    assert sized(GIB, ram_cache_mb=77, cache_mb=0).reasons.keys() == {
        "context_length",
        "kv_cache_type",
        "parallel",
    }


@pytest.mark.parametrize(("free", "expected"), [(1, 512), (10, 4096), (40, 10240), (900, 16384)])
def test_the_disk_cache_follows_the_free_disk(monkeypatch, free, expected):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free * GIB))

    assert sized(8 * GIB).settings.cache_mb == expected


def test_what_the_cache_holds_does_not_shrink_its_budget(monkeypatch, tiny_model):
    with Engine(tiny_model("llama"), threads=1) as engine:
        for seed in range(8):
            engine.warm(list(random.Random(seed).randbytes(1000)))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100 * MIB))

    assert sized(8 * GIB).settings.cache_mb > 50


def refusal(ram, **given):
    with pytest.raises(ModelError) as refused:
        needs().refuse_if_too_large(sized(ram.free, **given).settings, ram)
    return str(refused.value)


def test_a_model_that_cannot_fit_is_refused_with_the_figures_and_a_way_out():
    message = refusal(Ram(total=GIB, free=900 * MIB, in_container=True))

    assert "needs 1.2 GiB of memory, of which 1.0 GiB is weights" in message
    assert "900 MiB free of the container's 1.0 GiB" in message
    assert "smollm2-360m" in message
    assert "--mmap" in message
    assert "Try a smaller --ctx" in refusal(Ram(total=4 * GIB, free=4 * GIB), context_length=100_000)
    assert "--kv-cache-type q8_0" in refusal(
        Ram(total=4 * GIB, free=3 * GIB), context_length=16384, kept_kv="f16"
    )


def test_it_is_refused_before_any_weights_are_read_unless_swap_can_take_them(tiny_model, monkeypatch):
    monkeypatch.setattr(Ram, "find", lambda: Ram(total=GIB, free=100 * MIB, swap=GIB))
    with Engine(tiny_model("llama")) as engine:
        assert engine.context_length == 1024

    monkeypatch.setattr(Ram, "find", lambda: Ram(total=GIB, free=100 * MIB))
    monkeypatch.delattr(_native, "Model")
    with pytest.raises(ModelError, match="100 MiB free"):
        Engine(tiny_model("llama"))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_footprint_is_what_the_model_then_holds(tiny_model, family):
    footprint = _native.Footprint(str(tiny_model(family)))
    backend = _native.LlamaBackend(_native.Model(str(tiny_model(family))), cells=64)
    backend.run([(65, position, 0, False) for position in range(32)])
    tensors = {tensor.name: int(tensor.n_bytes) for tensor in gguf.GGUFReader(tiny_model(family)).tensors}
    unread = tensors["token_embd.weight"] + sum(size for name, size in tensors.items() if "exps" in name) // 2

    assert footprint.weight_bytes == sum(tensors.values()) == footprint.bytes_read + unread
    assert 32 * 2 * footprint.kv_values == pytest.approx(len(backend.save_cells(0, 0, 32)), rel=0.1)
    state = 0 if backend.limits.rewinds else len(backend.save_state(0))
    assert footprint.state_bytes == pytest.approx(state, rel=0.1)


def test_the_footprint_has_tied_embeddings_twice_and_a_built_in_head(smollm2, tmp_path):
    def sizes(path):
        return {tensor.name: int(tensor.n_bytes) for tensor in gguf.GGUFReader(path).tensors}

    tied = sizes(smollm2)
    assert _native.Footprint(str(smollm2)).weight_bytes == sum(tied.values()) + tied["token_embd.weight"]

    whole, bare = write_qwen(tmp_path / "whole.gguf"), write_qwen(tmp_path / "bare.gguf", head=False)
    assert _native.Footprint(str(whole)).weight_bytes == sum(sizes(whole).values())
    assert _native.Footprint(str(whole)).kv_values > _native.Footprint(str(bare)).kv_values
