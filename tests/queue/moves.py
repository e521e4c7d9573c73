"""Moves of the protocol that tests make by hand."""


def sweep_as_if_all_died(queue, stray_after=300):
    return queue.sweep(stray_after, dead=queue.sweep(stray_after).heartbeats)
