"""The file that --split-by gives to each value of a column."""

import hashlib
import re
from pathlib import Path

from dropqueue.reports.columns import fold

PLACEHOLDER = "{}"
NO_VALUE = "(none)"
_LONGEST = 120  # bytes, which leaves room for the rest of the name

# What any common system refuses in a name or gives a meaning to, and the % that escapes it.
_SPECIAL = re.compile(
    r"""[/\\:*?"<>|%\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069] | \A[.~-] | \.\Z
    | \A(?= (?:con|prn|aux|nul|com\d|lpt\d) (?:\.|\Z) | \(none\)\Z ).""",
    re.VERBOSE | re.IGNORECASE,
)


def path_for(pattern: Path, value: str) -> Path:
    """`pattern` with the value in place of {}. Escaping is one to one, so no two values share a file."""
    name = _SPECIAL.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), value)
    if len(name.encode()) > _LONGEST:
        digest = hashlib.sha256(fold(value).encode()).hexdigest()[:16]
        name = f"{name.encode()[: _LONGEST - 18].decode(errors='ignore')}%~{digest}"
    return Path(str(pattern).replace(PLACEHOLDER, name or NO_VALUE))
