"""The paths that a line of a batch may name."""

CHAT = "/v1/chat/completions"
EMBEDDINGS = "/v1/embeddings"
RESPONSES = "/v1/responses"
ENDPOINTS = (CHAT, "/v1/completions", RESPONSES, EMBEDDINGS)
