"""What one would do without a task: TF-IDF on the same examples, or prompting the model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.tasks.datasets import Row
from reame import Engine

_SHOWN_EXAMPLES = 2


def tfidf(examples: Sequence[Row], kinds: Mapping[str, str], texts: Sequence[str]) -> list[dict[str, Any]]:
    """A linear SVM for labels and tags. A copied value is the nearest example's, if the text has it."""
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    known, new = vectorizer.fit_transform([text for text, _ in examples]), vectorizer.transform(texts)
    columns = {}
    for name, kind in kinds.items():
        values = [each[name] for _, each in examples]
        if kind == "label":
            columns[name] = LinearSVC(random_state=0).fit(known, values).predict(new).tolist()
        elif kind == "tags":
            tags, classifier = MultiLabelBinarizer(), OneVsRestClassifier(LinearSVC(random_state=0))
            chosen = classifier.fit(known, tags.fit_transform(values)).predict(new)
            columns[name] = [list(each) for each in tags.inverse_transform(chosen)]
        else:
            nearest = [values[index] for index in (new @ known.T).toarray().argmax(axis=1)]
            pairs = zip(nearest, texts, strict=True)
            columns[name] = [
                value if value and _bare(value) in _bare(text) else None for value, text in pairs
            ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def prompted(
    engine: Engine, examples: Sequence[Row], kinds: Mapping[str, str], texts: Sequence[str]
) -> list[dict[str, Any]]:
    chats, schemas = zip(*(chat_for(examples, kinds, text) for text in texts), strict=True)
    replies = engine.map(chats, schema=schemas[0], temperature=0, max_tokens=200)
    return [json.loads(reply.text) if reply.finish_reason == "stop" else {} for reply in replies]


def chat_for(
    examples: Sequence[Row], kinds: Mapping[str, str], text: str
) -> tuple[list[Any], dict[str, Any]]:
    """The messages and the schema. The instruction has the labels, and two fixed examples follow as turns."""
    properties = {name: _schema(kind, [each[name] for _, each in examples]) for name, kind in kinds.items()}
    schema = {"type": "object", "properties": properties, "required": [*kinds], "additionalProperties": False}
    turns = [("system", f"Answer with these fields of the user's text, as JSON: {json.dumps(properties)}")]
    for shown, values in examples[:_SHOWN_EXAMPLES]:
        turns += [("user", shown), ("assistant", json.dumps(values, ensure_ascii=False))]
    return [{"role": role, "content": said} for role, said in [*turns, ("user", text)]], schema


def _schema(kind: str, values: Sequence[Any]) -> dict[str, Any]:
    if kind == "label":
        return {"enum": sorted(set(values))}
    if kind == "tags":
        tags = sorted({tag for each in values for tag in each})
        return {"type": "array", "items": {"enum": tags}, "maxItems": max(map(len, values))}
    return {"type": ["string", "null"] if None in values else "string"}


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
