def pairs(found):
    """Each job with its cells, and without its inventory."""
    return [(job, cells) for job, cells, _ in found]
