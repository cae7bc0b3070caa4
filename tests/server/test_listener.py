import asyncio
import socket

import pytest

from reame.config import Settings
from reame.errors import ConfigError
from reame.server import listener as listening
from reame.server.listener import listen, url_of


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


@pytest.fixture
def opens_nothing(monkeypatch):
    monkeypatch.setattr(listening, "_bind", lambda family, address: address[0])


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_an_address_beyond_loopback_needs_a_key_or_no_auth(opens_nothing, tmp_path, host):
    (keys := tmp_path / "keys.ini").write_text("[a]\nkey = k\n")
    with pytest.raises(ConfigError, match=r"REAME_API_KEY.*--no-auth"):
        listen(Settings(host=host))
    for given in ({"api_key": "k"}, {"key_file": keys}, {"auth": False}):
        assert listen(Settings(host=host, **given)) == host


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_loopback_needs_no_key(opens_nothing, host):
    assert listen(Settings(host=host)) == host
