"""The demo sites and their server. scripts/demo_sites.py is the way in."""
