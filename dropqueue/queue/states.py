"""The states of one attempt at a job or task. The Lua scripts are given this same table."""

PENDING, SCHEDULED, RUNNING, COMPLETED, FAILED = STATES = (
    "Pending",
    "Scheduled",
    "Running",
    "Completed",
    "Failed",
)

# Nothing leaves Completed or Failed: a retry opens a new attempt.
TRANSITIONS: dict[str, tuple[str, ...]] = {
    PENDING: (SCHEDULED,),
    SCHEDULED: (SCHEDULED, RUNNING, COMPLETED, FAILED),
    RUNNING: (RUNNING, COMPLETED, FAILED),
    COMPLETED: (),
    FAILED: (),
}
