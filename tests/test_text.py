import pytest

from dropqueue.text import mask, mask_job, printable


@pytest.mark.parametrize(
    "password", ["hunter2", " hunter2", "my pass@word", "2024#hunter", "2024 hunter", "a/b?c", "1234"]
)
@pytest.mark.parametrize("scheme", ["https://", ""])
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
    ],
)
def test_text_without_a_password_is_left_whole(text):
    assert mask(text) == mask_job(text) == printable(text) == text


def test_any_url_in_a_text_is_masked_but_a_label_is_not():
    assert mask("Contact:anna@example.org, redis://:pw@host") == "Contact:anna@example.org, redis://:***@host"


def test_a_log_line_has_no_control_characters():
    assert printable("a\x1b[31m\nb\udcff bob:pw@host") == r"a\x1b[31m\nb\udcff bob:***@host"
