from benchmarks.scaling import JOBS, markdown, measure


def test_the_table_gives_the_ratio_of_medians():
    small = [{"Cold, ms": ms, "Gained, MiB": 0} for ms in (2.5, 90.0, 1.0)]
    large = [{"Cold, ms": ms, "Gained, MiB": 3} for ms in (1250.0, 1.0, 2000.0)]
    lines = markdown("prompt", small, large).splitlines()
    assert lines[-2:] == ["| Cold, ms | 2.50 | 1,250 | 500.00x |", "| Gained, MiB | 0 | 3 |  |"]


def test_a_prompt_is_restored_from_a_home_of_its_own_whatever_the_caller_has_set(
    smollm2, reame_home, monkeypatch
):
    monkeypatch.setenv("REAME_CACHE_MB", "0")

    figures = measure(JOBS["prompt"][1], smollm2, 100)

    assert figures["After a restart, tokens restored"] == figures["Tokens"] - 1 > 100
    assert not reame_home.exists()
