"""What dropqueue serves over HTTP: the monitor's live page, and the task API."""
