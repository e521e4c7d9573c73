"""Makes text from lists and sites safe to show."""

import re

MAX_JOB_BYTES = 65_536

# Every repeat is bounded, so hostile text costs linear time.
_PASSWORD = re.compile(
    r"""
    (?P<user> (?: ^ | (?<=\s) | (?<=//) ) (?!mailto:) [^\s:/\[]{0,256} : )
    (?! // | \d{1,5}[/?\#\s] )      # a scheme or a port, not a password
    (?: [^\s/?\#]{1,1024} @         # up to the last @ of the authority
      | \S{1,1024}? @ )             # or typed with / ? # left unescaped
    | (?P<spaced> (?<=//) [^\s:/\[]{0,256} : ) (?! \d{1,5}[/?\#\s] | \s ) [^/@\n]{1,256} @
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def mask(text: str) -> str:
    """Hide the password of every URL in `text`."""
    return _PASSWORD.sub(r"\g<user>\g<spaced>***@", text) if "@" in text else text


def printable(text: str) -> str:
    """`text` as one line for a terminal or log: passwords hidden, control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], mask(text))


def count(number: int, noun: str) -> str:
    """For example "1 job" or "2,014 jobs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
