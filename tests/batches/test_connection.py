"""The connection to Redis: shared by threads, through a failover, and over TLS."""

import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from dropqueue import DropqueueError, Queue
from dropqueue.queue.connection import RedisAway
from tests.support.helpers import until
from tests.support.local_redis import free_port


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


def test_certificates_are_checked_alike_on_every_python():
    link = Queue("rediss://127.0.0.1").redis.client.connection_pool.make_connection()
    assert (link.ssl_exclude_verify_flags, link.cert_reqs) == ([ssl.VERIFY_X509_STRICT], ssl.CERT_REQUIRED)


def test_a_missing_certificate_file_is_an_error_and_not_an_outage(redis_server):
    with pytest.raises(DropqueueError, match="No such file") as error:
        Queue(f"rediss://127.0.0.1:{redis_server.port}?ssl_ca_certs=/missing.pem").counts()
    assert not isinstance(error.value, RedisAway)


@pytest.mark.parametrize("name", ["tasks", "1", "a:b"])
def test_a_name_cannot_reach_into_other_keys(name):
    with pytest.raises(DropqueueError, match="name"):
        Queue(name=name)
