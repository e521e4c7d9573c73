from functools import partial

import pytest

from dropqueue.text import mask, mask_job, printable
from tests.support.helpers import cpu_seconds


@pytest.mark.parametrize(
    "password",
    [
        "hunter2",
        " hunter2",
        "my pass@word",
        "2024#hunter",
        "2024 hunter",
        "a/b?c",
        "1234",
        "2024/hunter",
        "p@hunter/x",
        "p@hun.ter/x",
        "p@hunter?x/y",
        "p@hunter#/x",
        "a=b/c@d/e",
    ],
)
@pytest.mark.parametrize("scheme", ["https://", "", "//", "HTTP:///", "https:\\\\", " \x01http://"])
def test_a_jobs_password_is_hidden_however_it_was_typed(scheme, password):
    job, shown = (f"{scheme}bob:{text}@example.org/@me" for text in (password, "***"))
    assert mask_job(job) == shown
    assert mask(f"checked {job}.", job) == f"checked {shown}."


@pytest.mark.parametrize(
    "text",
    [
        '{"site":"lib","owner":"anna@example.org"}',
        '{"site":"https://example.org:8080","owner":"anna@example.org"}',
        "lib,12:30,anna@example.org",
        '<a href="mailto:anna@example.org">',
        "mailto:anna@example.org",
        "https://example.org:8080/@anna",
        "https://example.org:8080?to=anna@example.org",
        "https://example.org/a:b@c",
        "http://127.0.0.1:8000/logo@2x.png",
        "http://localhost:8000/users/anna@example.org",
        "http://demo:8000/?to=anna@example.org",
        "anna@example.org",
    ],
)
def test_text_without_a_password_is_left_whole(text):
    assert mask(text) == mask_job(text) == printable(text) == text


@pytest.mark.parametrize(
    ("job", "shown"),
    [
        ("https://ghp_t0ken@example.org/", "https://***@example.org/"),
        ("https://anna@corp.org:pw@example.org/", "https://anna@corp.org:***@example.org/"),
        ("CORP\\anna:pw@example.org", "CORP\\anna:***@example.org"),
        ("http:/bob:pw@example.org", "http:***@example.org"),
        (
            "https://bob:pw@example.org/?to=anna@example.net",
            "https://bob:***@example.org/?to=anna@example.net",
        ),
    ],
)
def test_every_form_of_secret_that_the_probe_would_send_is_hidden(job, shown):
    assert mask_job(job) == printable(job) == shown


@pytest.mark.parametrize("piece", ["@", "a@", "/a@", "//a:", "http://a", "?a@", "1/", ":", "a:b@"])
def test_hostile_text_is_masked_in_linear_time(piece):
    small, large = (cpu_seconds(partial(printable, f"a:{piece * size}@")) for size in (4000, 32_000))
    assert large < 30 * max(small, 0.002)


def test_any_url_in_a_text_is_masked_but_a_label_is_not():
    assert mask("Contact:anna@example.org, redis://:pw@host") == "Contact:anna@example.org, redis://:***@host"


def test_a_log_line_has_no_control_characters():
    assert printable("a\x1b[31m\nb\udcff bob:pw@host") == r"a\x1b[31m\nb\udcff bob:***@host"
