"""Reads what a site's owner says it has: a lock file, a Drush list or a folder of info files."""
