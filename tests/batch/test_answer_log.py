from reame.batch.answer_log import open_answer_log
from reame.batch.work import Answer, Request


def test_an_answer_comes_back_as_it_was_put(tmp_path):
    request = Request("/v1/embeddings", {"input": ["a", "b"]})
    body = {
        "data": [{"embedding": [0.1, -1e-30]}, {"embedding": []}],
        "none": [],
        'a "name"': ["half a pair \ud83d", None, [1]],
        "usage": {"prompt_tokens": 2},
    }
    with open_answer_log(tmp_path, "model") as log:
        log.put(request, Answer(200, body), 1.0)
    with open_answer_log(tmp_path, "model") as log:
        assert log.get(request.key) == Answer(200, body)
