"""OpenAI's requests and replies, with no web framework."""
