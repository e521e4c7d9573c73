import json

import pytest

from dropqueue.errors import DropqueueError
from tests.inputs.listed import pairs

SITES = [{"name": "Library", "url": "https://example.org/", "id": 1}, {"url": "example.net", "id": None}]
JOBS = [("https://example.org/", {"name": "Library", "id": "1"}), ("example.net", {"id": ""})]
LINES = "".join(json.dumps(site) + "\n" for site in SITES)


@pytest.mark.parametrize("name", ["sites.json", "sites.txt", "-"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SITES),
        json.dumps(SITES, indent=2),
        json.dumps({"total": 2, "sites": SITES}, indent=2),
        json.dumps(dict(zip("ab", SITES, strict=True)), indent=2),
    ],
)
def test_a_json_list_of_objects_gives_jobs_with_columns(read, text, encoding, name):
    found = read(text.encode(encoding), name)
    assert (pairs(found), found.description) == (JOBS, "2 jobs from key url")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_of_addresses_gives_jobs(read, indent):
    sites = [f"site{number}.example.org" for number in range(60_000)]
    assert pairs(read(json.dumps(sites, indent=indent), "-")) == [(site, None) for site in sites]


@pytest.mark.parametrize(
    ("name", "options"), [("a.jsonl", {}), ("-", {"of_sites": True}), ("a.txt", {"column": "url"})]
)
def test_json_lines_give_jobs_where_they_are_known_to_be_sites(read, name, options):
    assert pairs(read(LINES, name, **options)) == JOBS


@pytest.mark.parametrize(
    ("name", "options"), [("a.txt", {}), ("a.jsonl", {"of_sites": False}), ("a.jsonl", {"column": "0"})]
)
def test_json_lines_for_a_script_stay_whole(read, name, options):
    assert pairs(read(LINES, name, **options)) == [(line, None) for line in LINES.splitlines()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES, "sites or a script's arguments; choose --column url, or whole lines with --column 0"),
        ('[\n"example.org",\n"example.net"', "not whole JSON"),
        ('[{"fruit": "alma"}]', "no key looks like web addresses"),
        ('[{"live": "example.org", "test": "example.net"}]', "several columns"),
        ('["example.org", ["example.net"]]', "item 2 is a JSON array"),
        ("[]", "no jobs"),
    ],
)
def test_json_that_is_unclear_is_refused_with_the_cause(read, text, message):
    with pytest.raises(DropqueueError, match=message):
        read(text, "-")


def test_a_json_file_with_a_comment_is_not_taken_for_lines(read):
    with pytest.raises(DropqueueError, match="not whole JSON"):
        read(f"// exported in May\n{json.dumps(SITES, indent=2)}", "sites.json")
