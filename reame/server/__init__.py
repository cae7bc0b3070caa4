"""An OpenAI-compatible HTTP server in front of one Engine."""

from reame.protocol.requests import Defaults
from reame.server.lifecycle import exit_soon, serve
from reame.server.listener import listen, url_of

__all__ = ["Defaults", "exit_soon", "listen", "serve", "url_of"]
