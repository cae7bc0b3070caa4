"""Holds real requests and replies against the description that a server gives of itself."""

import json

import jsonschema


class Description:
    def __init__(self, server):
        self.document = server.http.get("/openapi.json").json()

    def allows(self, path, body):
        content = self.document["paths"][path]["post"]["requestBody"]["content"]
        return self._validator(content["application/json"]).is_valid(body)

    def check_reply(self, method, path, reply):
        responses = self.document["paths"][path][method]["responses"]
        media = reply.headers["content-type"].partition(";")[0]
        validator = self._validator(responses["200" if reply.is_success else "default"]["content"][media])
        if media == "text/event-stream":
            values = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
        else:
            values = [reply.json()]
        assert values
        for value in values:
            validator.validate(value)
            assert not validator.is_valid(value | {"undeclared": 1})

    def _validator(self, content):
        return jsonschema.Draft202012Validator(
            content["schema"] | {"components": self.document["components"]}
        )
