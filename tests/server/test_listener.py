import asyncio
import socket

import pytest

from reame.config import Settings
from reame.errors import ConfigError
from reame.server.listener import listen, url_of, warn_if_exposed


def test_a_port_is_held_from_the_moment_that_it_is_opened():
    with listen(Settings(port=0)) as listener:
        port = listener.getsockname()[1]
        assert url_of(listener) == f"http://127.0.0.1:{port}"
        with pytest.raises(ConfigError, match=f"Port {port} on 127.0.0.1 is already in use"):
            listen(Settings(port=port))


def test_a_malformed_host_is_explained():
    with pytest.raises(ConfigError, match="not a host name"):
        listen(Settings(host="127..1", port=0))


def test_small_writes_are_not_held_back():
    async def accept_one(listener):
        accepted = asyncio.Queue()
        async with await asyncio.start_server(lambda _, writer: accepted.put_nowait(writer), sock=listener):
            with socket.create_connection(listener.getsockname()):
                writer = await accepted.get()
                no_delay = writer.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
                writer.close()
                return no_delay

    assert asyncio.run(accept_one(listen(Settings(port=0))))


@pytest.mark.parametrize(
    ("address", "key", "warns"),
    [("0.0.0.0", None, True), ("::", None, True), ("0.0.0.0", "k", False), ("127.0.0.1", None, False)],
)
def test_an_open_address_without_a_key_is_warned_of(caplog, address, key, warns):
    warn_if_exposed(address, guarded=key is not None)
    assert ("without an API key" in caplog.text) == warns
