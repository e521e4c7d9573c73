"""The kinds of change. The command line imports this file for every command, so it holds only names."""

from enum import StrEnum


class Change(StrEnum):
    """What can happen to a site between two looks, gravest first."""

    NEWLY_INSECURE = "newly-insecure"
    NEWLY_MAYBE_INSECURE = "newly-maybe-insecure"
    GAINED_ADVISORY = "gained-advisory"
    NO_LONGER_ACCEPTED = "no-longer-accepted"
    NEWLY_UNSUPPORTED = "newly-unsupported"
    DOWNGRADED = "downgraded"
    GONE_DARK = "gone-dark"
    MODULES_NOT_CHECKED = "modules-not-checked"
    NEWLY_DRUPAL = "newly-drupal"
    NO_LONGER_DRUPAL = "no-longer-drupal"
    REDIRECTED = "redirected"
    NO_LONGER_INSECURE = "no-longer-insecure"
    CHANGED_VERSION = "changed-version"
    UPGRADED = "upgraded"
    LOST_ADVISORY = "lost-advisory"
    BACK = "back"
    NOT_CHECKED = "not-checked"
    ADDED = "added"
    REMOVED = "removed"
