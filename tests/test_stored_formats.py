"""Data as format 1 stored it. Every later release must open these whole, so never edit them: add more."""

from dropqueue import Worker
from tests.support.helpers import dropqueue, json_lines, report

REDIS_1 = [
    ("HSET", "dropqueue:meta", "format", "1", "batch", "2", "last_id", "2"),
    ("ZADD", "dropqueue:batches", "1798900000000", "1"),
    ("RPUSH", "dropqueue:1:done", "example.org"),
    (
        "RPUSH",
        "dropqueue:1:results",
        '{"id":1,"job":"example.org","attempt":2,"errors":1,"state":"Completed","kind":"probe","worker":"w",'
        '"started":1798899990000,"finished":1798899991000,"columns":"{\\"Owner\\":\\"Library\\"}"}\n'
        '{"outcome":"drupal","url":"https://example.org/","major":7,"releases":["7.57..7.58"],'
        '"evidence":["misc/drupal.js matches 7.57 to 7.58"],"probed":1798899991}',
    ),
    ("RPUSH", "dropqueue:1:queue", "alma"),
    (
        "ZADD",
        "dropqueue:1:waiting",
        "0",
        '5f5ea3800d9a62bc 000000000000002 {"id":2,"job":"alma","attempt":1,"state":"Pending",'
        '"columns":"{\\"Owner\\":\\"Farm\\"}"}',
    ),
]
REPORT_1 = (
    '{"job":"./a b","state":"Failed","exit_status":3,"output":"oops\\n","error":"exit status 3",'
    '"columns":{"Owner":"Farm"},"id":1,"kind":"script","tries":1,"finished":"2027-01-02T10:00:00Z",'
    '"data_date":"2026-08-21","format":1}\n'
)


def test_redis_data_of_format_1_is_read_and_resumed(queue, redis_server):
    for command in REDIS_1:
        redis_server.client.execute_command(*command)
    queue.resume()
    Worker(queue, str.upper).run(until_empty=True)
    site, job = report()
    assert (site["candidates"], site["tries"], site["columns"]) == (["7.57", "7.58"], 2, {"Owner": "Library"})
    assert (job["id"], job["result"], job["columns"]) == (2, "ALMA", {"Owner": "Farm"})


def test_a_saved_report_of_format_1_is_read(tmp_path):
    (tmp_path / "old.jsonl").write_text(REPORT_1)
    [row] = json_lines(dropqueue("report", "--from", tmp_path / "old.jsonl", "--format", "jsonl").stdout)
    assert row == json_lines(REPORT_1)[0]
