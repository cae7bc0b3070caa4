from reame._testing import BatchInputs


def assemble(lines, prefill_tokens):
    entries = BatchInputs(lines).assemble(prefill_tokens).entries
    return [(entry.slot, entry.position, entry.token, entry.wants_logits) for entry in entries]


def test_a_draft_follows_its_sequence_and_every_token_of_it_wants_logits():
    assert assemble([([5, 6], 1, [7, 8])], 0) == [(0, 1, 6, True), (0, 2, 7, True), (0, 3, 8, True)]


def test_prompts_divide_the_budget_and_only_a_finished_one_samples_or_drafts():
    lines = [([1, 2, 3, 4], 0, [9]), ([5, 6], 0, [9])]
    assert assemble(lines, 3) == [(1, 0, 5, False), (1, 1, 6, True), (1, 2, 9, True), (0, 0, 1, False)]


def test_a_prompt_waits_only_while_another_computes_what_they_share():
    assert {slot for slot, *_ in assemble([([1, 2, 3], 0, []), ([1, 2, 4], 0, [])], 64)} == {0}
    assert {slot for slot, *_ in assemble([([1, 2, 3, 3], 2, []), ([1, 2, 4, 4], 2, [])], 64)} == {0, 1}
