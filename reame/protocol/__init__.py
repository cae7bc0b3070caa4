"""OpenAI's requests and replies, with no web framework, so that a batch answers just as the server does.

A request is a `wire.WireObject` and a reply is a `replies.ReplyObject`. Between them, an `exchange.Exchange`
starts the generations and words what comes of them.
"""
