"""An OpenAI-compatible HTTP server in front of one Engine."""

from reame.server.lifecycle import serve
from reame.server.listener import listen, url_of
from reame.server.requests import Defaults

__all__ = ["Defaults", "listen", "serve", "url_of"]
