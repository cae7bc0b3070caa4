import pytest

from reame import Engine
from reame.memory.fleet.keyspace import Keyspace
from tests.memory.helpers import GREEDY, ask, cached, prose
from tests.support.scripted import BLOCK, scripted_backend, scripted_engine
from tests.support.server import wait_until
from tests.support.tiny_models import FAMILIES

DOCUMENT = prose(1, 10 * BLOCK + 3)
WHOLE_BLOCKS = 10 * BLOCK


def taught(engine, *prompts, **options):
    """Closing it writes out all that it has to share."""
    with engine:
        return [ask(engine, prompt, **options) for prompt in prompts]


def test_what_one_node_computed_another_restores_and_keeps(node, store):
    taught(node(), DOCUMENT + "first")

    with node("b") as second:
        assert cached(second, DOCUMENT + "second") == WHOLE_BLOCKS
    store.kill()

    assert cached(node("b", connects=False), DOCUMENT + "third") == len(DOCUMENT)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_goes_on_from_another_node_s_turn_with_the_same_answer(node, tiny_model, family):
    def make(**settings):
        return Engine(tiny_model(family), threads=1, replay=False, **settings)

    rules, options = list(prose(2, 203).encode()), GREEDY | {"ignore_eos": True}
    with node(make=make) as first:
        turn = [*rules, *first.complete(rules, **options).tokens, *b"And then?"]
    second = node(make=make)

    reply = second.complete(turn, **options)

    assert reply.usage.cached_tokens == len(rules) + GREEDY["max_tokens"] - 1
    assert reply.tokens == second.complete(turn, cache_prompt=False, **options).tokens


def test_a_line_that_parts_inside_a_block_is_restored_to_the_token(node, tiny_model):
    def make(**settings):
        return Engine(tiny_model("llama"), threads=1, **settings)

    with node(make=make) as first:
        first.complete(prose(3, 99) + "a" * 40, **GREEDY)

    assert node(make=make).complete(prose(3, 99) + "b" * 40, **GREEDY).usage.cached_tokens == 1 + 99


def test_a_reply_is_replayed_on_another_node(node):
    [first] = taught(node(replay=True), DOCUMENT)

    again = ask(node(replay=True), DOCUMENT)

    assert (again.timings.replayed, again.text) == (True, first.text)


def test_a_running_node_drafts_from_what_another_writes_and_asks_nothing_for_each_token(node, store):
    reader, long = node(), {"max_tokens": 200}
    assert ask(node(arca=None, connects=False), DOCUMENT, **long).timings.draft_n_accepted < 20
    taught(node(), DOCUMENT, **long)
    wait_until(lambda: any(trie.latest for trie in reader._runtime.memory.tries._tries.values()))
    store.client.config_resetstat()

    assert ask(reader, DOCUMENT, **long).timings.draft_n_accepted > 100
    assert reader.stats().drafts["archive"].accepted > 100
    assert store.client.info("commandstats").get("cmdstat_xrange", {"calls": 0})["calls"] < 100


@pytest.mark.parametrize(
    "other",
    [
        {"numerics": "other"},
        {"name": "other", "parts": "weights"},
        {"arca_secret": "other"},
        {"arca_secret": None},
    ],
    ids=["numerics", "weights", "secret", "no secret"],
)
def test_nodes_that_differ_share_nothing(node, tmp_path, other):
    def make(**settings):
        return scripted_engine(scripted_backend(), **settings)

    if "parts" in other:
        (weights := tmp_path / "other.gguf").write_bytes(b"other")
        other = other | {"parts": (weights,)}
    taught(node(make=make, arca_secret="ours"), DOCUMENT, max_tokens=100)

    stranger = ask(node(make=make, **{"arca_secret": "ours"} | other), DOCUMENT, max_tokens=100)

    assert (stranger.usage.cached_tokens, stranger.timings.replayed) == (0, False)
    assert stranger.timings.draft_n_accepted < 20
    assert ask(node(make=make, arca_secret="ours"), DOCUMENT, max_tokens=100).timings.replayed


def test_tenants_and_salts_are_apart_but_for_what_is_public(node):
    with node(replay=True) as first:
        ask(first, DOCUMENT, tenant="sales")
        first.warm(rules := prose(4, 5 * BLOCK), public=True)
    second = node(replay=True)

    assert cached(second, DOCUMENT, tenant="legal") == 0
    assert cached(second, DOCUMENT, tenant="sales", cache_salt="x") == 0
    assert cached(second, rules + "!?", tenant="legal") == len(rules)
    assert ask(second, DOCUMENT, tenant="sales").timings.replayed


def test_private_and_uncached_requests_leave_nothing_but_warming_does(node, store):
    taught(node(private=True, replay=True), DOCUMENT)
    taught(node(replay=True), DOCUMENT, cache_prompt=False)
    assert store.client.dbsize() == 0

    with node(private=True) as engine:
        engine.warm(DOCUMENT)
    assert cached(node(), DOCUMENT + "?") >= WHOLE_BLOCKS


def test_all_but_the_erasures_can_be_evicted_and_follows_retain(node, store):
    with node(retain="1h", replay=True) as engine:
        ask(engine, DOCUMENT)
        engine.forget("nobody")

    lifetimes = {name: store.client.ttl(name) for name in store.client.keys()}  # noqa: SIM118
    assert [
        name.endswith(b":erasures") for name, seconds in lifetimes.items() if not 0 < seconds <= 3600
    ] == [True]


@pytest.mark.parametrize("damage", ["a flipped bit", "cut short", "another's", "forged"])
def test_a_bad_entry_is_a_miss_and_is_then_mended(node, store, damage):
    taught(node(arca_secret="ours", replay=True), DOCUMENT)
    names = store.names("block") + store.names("reply")
    entries = store.client.mget(names)
    for name, entry, other in zip(names, entries, entries[1:] + entries[:1], strict=True):
        bad = {
            "a flipped bit": entry[:-9] + bytes([entry[-9] ^ 1]) + entry[-8:],
            "cut short": entry[:20],
            "another's": other,
            "forged": Keyspace("theirs").wrap(name.decode(), (), entry[33:]),
        }
        store.client.set(name, bad[damage], ex=60)

    [reply] = taught(node(arca_secret="ours", replay=True), DOCUMENT)

    assert (reply.usage.cached_tokens, reply.timings.replayed) == (0, False)
    assert cached(node(arca_secret="ours"), DOCUMENT) >= WHOLE_BLOCKS


def test_version_1_of_an_entry_opens():
    entries, name = Keyspace("secret"), "reame:1:2bab15d451a3:700b313d467ae3e6:reply:00ff"
    seal = bytes.fromhex("0664c619ed2466193da4d69ada6ee95918d89f19cb795036a49bbdea2a2a55dc")
    entry = seal + b"0123abcd\nbody\nand more"

    assert entries.name("sales", "reply", b"\x00\xff") == name
    assert entries.unwrap(name, entry) == b"body\nand more"
