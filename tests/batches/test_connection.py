"""The connection to Redis: shared by threads, through a failover, and over TLS."""

import shutil
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import redis

from dropqueue import DropqueueError, Queue
from dropqueue.queue.connection import RedisAway
from tests.support.helpers import run, until
from tests.support.local_redis import LocalRedis, free_port
from tests.support.needs import need


def test_any_number_of_threads_may_share_a_queue_while_redis_pauses(queue, redis_server):
    queue.add(["a"])
    redis_server.client.client_pause(300)
    with ThreadPoolExecutor(200) as threads:
        assert set(threads.map(lambda _: queue.counts(), range(200))) == {(1, 0, 0)}


def test_a_failover_is_an_outage_and_is_followed_by_a_new_connection(queue, redis_server):
    client = redis_server.client
    first = queue.redis.command("CLIENT", "ID")
    with ThreadPoolExecutor(1) as threads:
        pop = threads.submit(queue.redis.command, "BRPOPLPUSH", "queue", "run", 4)
        until(lambda: client.info()["blocked_clients"])
        client.replicaof("127.0.0.1", free_port())
        assert isinstance(pop.exception(), RedisAway)
    with pytest.raises(RedisAway):
        queue.reset()
    client.replicaof("NO", "ONE")
    assert queue.add(["a"]) == 1
    assert queue.redis.command("CLIENT", "ID") != first


@pytest.fixture
def tls_url(tmp_path):
    """Its certificate is from a bare authority, as `openssl req -x509` makes one, with no key usage."""

    def openssl(arguments):
        run("openssl", *arguments.split(), cwd=tmp_path)

    need(shutil.which("openssl"), "openssl")
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    openssl(f"req -x509 {new_key} -subj /CN=authority -keyout ca.key -out ca.pem")
    openssl(f"req {new_key} -subj /CN=redis -keyout redis.key -out redis.csr")
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    openssl("x509 -req -in redis.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out redis.pem")
    port = free_port()
    options = ["--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", "s3/cret"]
    options += ["--tls-cert-file", f"{tmp_path}/redis.pem", "--tls-key-file", f"{tmp_path}/redis.key"]
    with ExitStack() as stack:
        try:
            stack.enter_context(LocalRedis(tmp_path, *options))
        except ChildProcessError:
            need(False, "a Redis that was built with TLS")
        yield f"rediss://:s3%2Fcret@127.0.0.1:{port}/0"


def test_a_private_authority_is_accepted_on_python_3_13_too(tls_url, tmp_path, monkeypatch):
    def strict_context(create=ssl.create_default_context):
        context = create()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    url = f"{tls_url}?ssl_ca_certs={tmp_path}/ca.pem"
    with pytest.raises(redis.ConnectionError, match="CERTIFICATE_VERIFY_FAILED"):
        redis.Redis.from_url(url).ping()
    assert Queue(url).add(["a"]) == 1
    with pytest.raises(DropqueueError, match="refused the password"):
        Queue(url.replace("s3", "wrong")).counts()


def test_a_bad_certificate_or_file_is_an_error_and_not_an_outage(tls_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for options in (
        "",
        "ssl_ca_certs=missing.pem",
        "ssl_ca_certs=names",
        "ssl_ca_certs=ca.pem&ssl_certfile=names",
        "ssl_ca_certs=ca.pem&ssl_certfile=redis.pem&ssl_keyfile=ca.key",
    ):
        with pytest.raises(DropqueueError, match="cannot reach Redis") as error:
            Queue(f"{tls_url}?{options}").counts()
        assert not isinstance(error.value, RedisAway) and "cret" not in str(error.value)


@pytest.mark.parametrize("name", ["tasks", "1", "a:b"])
def test_a_name_cannot_reach_into_other_keys(name):
    with pytest.raises(DropqueueError, match="name"):
        Queue(name=name)
