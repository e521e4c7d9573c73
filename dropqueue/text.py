"""Makes text from lists and sites safe to show."""

import re

# Every repeat is bounded or anchored, so hostile text costs linear time.
_SECRET_IN_TEXT = re.compile(
    r"""
    (?P<before> // [^\s:/\["'<>,]{0,256} : )
    (?! \d{1,5} [/?\#\s"'<>,;)] )       # a port
    (?: [^\s/?\#]{1,1024} @             # up to the last @ of the authority
      | [^\s"<>]{1,1024}? @ )           # or typed with / ? # left unescaped
    | (?P<scheme> https?:// ) [\w.%+~=-]{1,1024} @ (?! [^\s/?\#]{0,1024} @ )    # a token in place of a user
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A job is one address from end to end, so it may lack a scheme or have spaces in its password.
_USER_IN_JOB = re.compile(
    r"""
    [\x00-\x20\s]*+
    (?: (?: [a-z][a-z0-9+.-]*+ : )? [/\\]{2,}+ (?P<name> [^:/\[]*+ ) :
      | (?!mailto:) (?P<bare_name> [\w.%+~@\\-]++ ) : (?!//) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PORT = re.compile(r"\d{1,5} (?: \s*+ / | \? [^@=]*+ = )", re.VERBOSE)
_TO_AT_SIGN = re.compile(r"[^/]+@|[^@]++@")  # the last before the path, or else the first
# An @ with a host name after it, as in x@example.org but not in /@anna or ?to=anna@example.org.
_TO_LATER_HOST = re.compile(r"(?:[^?]*+\?[^=]*|[^?]*)(?<!/)@(?=[\w-]++\.)")
_WORD = re.compile(r"\S+")
# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def mask(text: str, job: str = "") -> str:
    """Hide the password of every URL in `text`, and of `job` wherever it is quoted."""
    if "@" not in text:
        return text
    if "@" in job:
        text = text.replace(job, mask_job(job))
    return _SECRET_IN_TEXT.sub(r"\g<before>\g<scheme>***@", text)


def find_password(job: str) -> slice | None:
    """Where the password stands in an address as someone typed it, with / ? # and @ left unescaped.

    Where that cannot be told for certain, the longer reading wins.
    """
    if "@" not in job or not (user := _USER_IN_JOB.match(job)):
        return None
    start, name = user.end(), user["name"] or user["bare_name"] or ""
    if _PORT.match(job, start):
        # In example.org:8080/x@y.org this is a port. In bob:2024/x@y.org it is the start of a password.
        found = None if "." in name or name == "localhost" else _TO_LATER_HOST.match(job, start)
    else:
        found = _TO_AT_SIGN.match(job, start)
        found = found and (_TO_LATER_HOST.match(job, found.end()) or found)
    return found and slice(start, found.end() - 1)


def mask_job(job: str) -> str:
    if password := find_password(job):
        job = f"{job[: password.start]}***{job[password.stop :]}"
    return mask(job)


def printable(text: str) -> str:
    """`text` as one line for a terminal or log: passwords hidden, control characters spelled out."""
    if "@" in text:
        text = _WORD.sub(lambda word: mask_job(word[0]), text)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    """For example "1 job" or "2,014 jobs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
