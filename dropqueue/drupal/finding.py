"""What one probe saw. It holds no verdict, so it can be judged again when the release data changes."""

import msgspec


class Finding(msgspec.Struct, omit_defaults=True):
    outcome: str  # drupal, not-drupal, blocked, unreachable or invalid
    url: str | None = None
    error: str | None = None
    # Not None for a passing fault: wait at least this many seconds and try again.
    retry_after: float | None = None
    # The other host, where the listed address led to another site.
    redirected_to: str | None = None
    major: int | None = None
    # What fits the evidence: single releases ("7.56") and runs within a branch ("10.6.9..10.6.11").
    releases: tuple[str, ...] = ()
    # Ranges (first, below) that the fingerprints do not reach and the evidence does not rule out.
    unseen: tuple[tuple[str, str], ...] = ()
    evidence: tuple[str, ...] = ()
    # Unix time. A release that came out later cannot be what the site ran.
    probed: int | None = None
