"""Finds which Drupal release a site runs, and judges how outdated it is. Knows nothing of the queue."""
