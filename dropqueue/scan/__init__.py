"""The whole job on one machine, with a private Redis."""
