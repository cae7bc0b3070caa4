import pytest

import reame
from tests.support.scripted import scripted_engine

PROMPT = "The rules, which are a secret of the tenant that wrote them."
GREEDY = {"temperature": 0, "max_tokens": 20}


def test_tenants_share_no_blocks_replies_or_drafts():
    with scripted_engine() as engine:
        engine.complete(PROMPT, tenant="a", **GREEDY)
        other = engine.complete(PROMPT, tenant="b", **GREEDY)
        assert (other.usage.cached_tokens, other.timings.draft_n_accepted) == (0, 0)
        assert engine.complete(PROMPT, tenant="a", **GREEDY).timings.replayed


def test_another_tenants_session_does_not_exist():
    with scripted_engine() as engine:
        sessions = engine.sessions
        session = sessions.create(tenant="a").id
        sessions.save(session, tenant="a")
        for call in (sessions.get, sessions.save, sessions.load, sessions.delete):
            with pytest.raises(reame.RequestError, match="no session"):
                call(session, tenant="b")
        with pytest.raises(reame.RequestError, match="no session"):
            engine.complete(PROMPT, session=session, **GREEDY)
        assert engine.complete(PROMPT, session=session, tenant="a", **GREEDY).tokens


def test_a_tenant_forgets_only_its_own():
    with scripted_engine() as engine:
        for tenant in "ab":
            engine.complete(PROMPT, tenant=tenant, user="ann", **GREEDY)
        engine.forget("ann", tenant="a")
        replayed = [engine.complete(PROMPT, tenant=tenant, **GREEDY).timings.replayed for tenant in "ab"]
    assert replayed == [False, True]


def test_no_request_can_pose_as_the_public_tenant():
    with scripted_engine() as engine, pytest.raises(reame.RequestError, match="tenant"):
        engine.complete(PROMPT, tenant="(public)")
