import asyncio
import base64

import pytest

from demo_sites import Response
from tests.fetch.helpers import failure, fetch, redirect, visit

LOGIN = "Basic " + base64.b64encode(b"anna:secret").decode()


def tunnel_to(server, drip_after=None):
    """A proxy that connects every tunnel to `server`, whatever was asked."""

    async def pipe(reader, writer, drip_after=None):
        while data := await reader.read(65_536):
            while drip_after and len(server.requests) >= drip_after and data and not writer.is_closing():
                writer.write(data[:1])
                data = data[1:]
                await asyncio.sleep(0.05)
            writer.write(data)
        writer.close()

    async def script(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        try:
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer, drip_after))
        finally:
            far_writer.close()

    return lambda request: script


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_plain_requests_go_through_the_proxy_without_a_lookup(start, monkeypatch, variable):
    proxy = start(lambda request: Response(200, b"page"))
    monkeypatch.setenv(variable, f"anna:secret@127.0.0.1:{proxy.port}")
    assert fetch("http://site.test/a").body == b"page"
    [request] = proxy.requests
    assert (request.target, request.headers["host"]) == ("http://site.test/a", "site.test")
    assert request.headers["proxy-authorization"] == LOGIN


@pytest.mark.parametrize("proxy_tls", [False, True])
def test_https_goes_through_one_tunnel_and_the_site_never_sees_the_proxy_login(start, monkeypatch, proxy_tls):
    site = start(tls=True)
    proxy = start(tunnel_to(site), proxy_tls)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//anna:secret@"))
    with visit("site.test/50kb/") as opened:
        assert opened.open().complete and opened.get("https://site.test/wordpress/").complete
    [request] = proxy.requests
    assert (request.method, request.target) == ("CONNECT", "site.test:443")
    assert request.headers["proxy-authorization"] == LOGIN
    assert site.requests[0].headers["host"] == "site.test"
    assert "proxy-authorization" not in site.requests[0].headers
    assert "another host name" in str(failure("other.test"))


@pytest.mark.parametrize("proxy_tls", [False, True])
def test_the_deadline_holds_inside_a_tunnel(start, monkeypatch, proxy_tls):
    monkeypatch.setenv("HTTPS_PROXY", start(tunnel_to(start(tls=True), drip_after=1), proxy_tls).url)
    assert "timed out" in str(failure("https://site.test", timeout=0.5))


def test_no_proxy_is_honoured(start, monkeypatch):
    proxy, site = start(), start()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "other.test,127.0.0.0/8")
    fetch(site.url)
    assert (len(proxy.requests), len(site.requests)) == (0, 1)


def test_a_tunnel_that_the_proxy_cannot_open_falls_back_to_http(start, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", start(lambda r: Response(503 if r.method == "CONNECT" else 200)).url)
    assert fetch("site.test").url == "http://site.test/"


@pytest.mark.parametrize("job", ["http://site.test", "https://site.test"])
def test_faults_of_the_proxy_are_not_blamed_on_the_site(start, monkeypatch, closed_port, job):
    cases = {
        f"http://127.0.0.1:{closed_port}": "cannot reach the proxy: connection refused",
        start(lambda request: Response(407)).url: "the proxy wants a user name and password",
        f"socks5://anna:secret@127.0.0.1:{closed_port}": "ALL_PROXY is not the address of an HTTP or HTTPS",
    }
    for proxy, message in cases.items():
        monkeypatch.setenv("ALL_PROXY", proxy)
        assert str(failure(job)).startswith(message)


@pytest.mark.parametrize(
    ("listed", "host", "followed"),
    [
        ("site.test", "other.test", True),
        ("site.test", "10.0.0.1", False),
        ("site.test", "[::ffff:10.0.0.1]", False),
        ("site.test", "inner.test", False),
        ("site.test", "both.test", False),
        ("site.test", "localhost", False),
        ("site.test", "wiki", False),
        ("site.test", "wiki.internal", False),
        ("inner.test", "10.0.0.1", True),
        ("intranet", "inner.test", True),
    ],
)
def test_the_guard_holds_behind_a_proxy(start, dns, monkeypatch, listed, host, followed):
    # The proxy is a stand-in that answers by itself and connects nowhere.
    dns.update({"inner.test": ["10.0.0.2"], "both.test": ["8.8.8.8", "10.0.0.2"]})
    proxy = start(lambda request: redirect(f"http://{host}/end") if "end" not in request.path else Response())
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    if followed:
        assert fetch(f"http://{listed}").url == f"http://{host}/end"
    else:
        assert "not followed" in str(failure(f"http://{listed}"))
    assert len(proxy.requests) == 1 + followed
