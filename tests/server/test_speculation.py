MESSAGES = [{"role": "user", "content": "Write one sentence about a quick brown fox."}]


def test_a_prediction_is_drafted_and_shows_in_the_usage_and_the_metrics(server):
    def ask(salt, **fields):
        return server.client.chat.completions.create(
            model="any",
            messages=MESSAGES,
            temperature=0,
            max_tokens=30,
            extra_body={"cache_salt": salt},
            **fields,
        )

    plain = ask("unpredicted")
    answer = plain.choices[0].message.content
    assert plain.usage.completion_tokens_details.accepted_prediction_tokens == 0
    for salt, content in [("text", answer), ("parts", [{"type": "text", "text": answer}])]:
        predicted = ask(salt, prediction={"type": "content", "content": content})
        assert predicted.choices[0].message.content == answer
        assert predicted.usage.completion_tokens_details.accepted_prediction_tokens > 0
    accepted = server.metric("reame_tokens_accepted_total", source="prediction")
    assert 0 < accepted <= server.metric("reame_tokens_drafted_total", source="prediction")
    assert server.metric("reame_draft_tokens") >= 0
