"""Makes text from lists and sites safe to show."""

import re

MAX_JOB_BYTES = 65_536

# Every repeat is bounded or anchored, so hostile text costs linear time.
_PASSWORD_IN_TEXT = re.compile(
    r"""
    (?P<user> :// [^\s:/\["'<>,]{0,256} : )
    (?! \d{1,5} [/?\#\s"'<>,;)] )       # a port
    (?: [^\s/?\#]{1,1024} @             # up to the last @ of the authority
      | [^\s"<>]{1,1024}? @ )           # or typed with / ? # left unescaped
    """,
    re.VERBOSE,
)
# A job is one address from end to end, so it may lack a scheme or have spaces in its password.
_PASSWORD_IN_JOB = re.compile(
    r"""
    (?P<user> \s*+ (?: [a-z][a-z0-9+.-]*+ :// [^:/\[]*+ | (?!mailto:) [\w.%+~@-]++ ) : )
    (?! // | \d{1,5} \s*+ / | \d{1,5} \? [^@=]*+ = )    # a scheme, or a port
    (?: [^/]+ @ | [^@]++ @ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"\S+")
# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def mask(text: str, job: str = "") -> str:
    """Hide the password of every URL in `text`, and of `job` wherever it is quoted."""
    if "@" not in text:
        return text
    if "@" in job:
        text = text.replace(job, mask_job(job))
    return _PASSWORD_IN_TEXT.sub(r"\g<user>***@", text)


def mask_job(job: str) -> str:
    if "@" in job and (match := _PASSWORD_IN_JOB.match(job)):
        job = f"{match['user']}***@{job[match.end() :]}"
    return mask(job)


def printable(text: str) -> str:
    """`text` as one line for a terminal or log: passwords hidden, control characters spelled out."""
    if "@" in text:
        text = _WORD.sub(lambda word: mask_job(word[0]), text)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    """For example "1 job" or "2,014 jobs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
