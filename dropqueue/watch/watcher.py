"""The loop: probe when a round is due, otherwise judge the last findings again; record; tell."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from dropqueue.batches.queue import Queue
from dropqueue.drupal.judge.facts import DAY, utc
from dropqueue.drupal.judge.release_store import REFRESH_EVERY, ReleaseStore
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.inputs import JobList
from dropqueue.log import log
from dropqueue.queue.connection import RedisAway
from dropqueue.queue.status import Entry
from dropqueue.reports import wording
from dropqueue.reports.columns import find_column
from dropqueue.reports.rows import rows
from dropqueue.reports.sites import sites
from dropqueue.reports.totals import standing
from dropqueue.text import count, printable
from dropqueue.watch import tracking
from dropqueue.watch.digest import tally
from dropqueue.watch.history import History
from dropqueue.watch.outbox import Audience, deliver
from dropqueue.watch.overview import share_overview
from dropqueue.watch.records import Progress, Update, Watched

# The causes of blindness, each with what is said when it ends.
_SEES_AGAIN = {
    "list": "The list can be read again.",
    "round": "The sites can be probed again.",
    "feeds": "The release data is fresh again.",
    "sites": "Most sites answer again.",
}


class RoundFailed(DropqueueError):
    """A round that could not be made. Nothing of it is believed."""

    def __init__(self, cause: str, words: str) -> None:
        super().__init__(printable(words))
        self.cause = cause


@dataclass
class Watcher:
    """Watches one list. All that it remembers is in the history, so it may be killed at any moment."""

    history: History
    read_list: Callable[[], JobList]
    probe: Callable[[JobList], Iterable[Entry]]
    store: ReleaseStore
    audience: Audience
    every: float = DAY
    stack: Queue | None = None
    clock: Callable[[], float] = field(default=time.time)

    def run(self) -> NoReturn:
        if wait := self.seconds_to_round():
            log.info(f"The next round is at {utc(self.clock() + wait):%Y-%m-%d %H:%M} UTC")
        while True:
            time.sleep(self.step())

    def step(self) -> float:
        """Make one look, with a round if one is due. Returns the seconds until the next."""
        try:
            self.look(with_round=not self.seconds_to_round())
        except RoundFailed as error:
            if self.history.progress() is None:
                raise  # it has never worked, so the settings are probably wrong
            log.warning(f"Will try again: {error}")
            return min(self.every, REFRESH_EVERY)
        return min(self.seconds_to_round(), REFRESH_EVERY)

    def seconds_to_round(self) -> float:
        progress = self.history.progress()
        if not progress or {"list", "round"}.intersection(progress.blind):
            return 0
        elapsed = self.clock() - progress.last_round
        return self.every - elapsed if 0 <= elapsed < self.every else 0  # the clock may have been set back

    def look(self, with_round: bool = True) -> None:
        """Raises RoundFailed only after the last findings were judged again, and people were told."""
        progress, began = self.history.progress(), self.clock()
        entries, failure = None, None
        self.store.start()
        try:
            entries = self._round() if with_round else None
        except RoundFailed as error:
            failure = error
        data = self.store.collect()

        before = self.history.jobs()
        if entries is not None:
            self._record(before, tracking.after_round(before, rows(entries, data), data), data, began, None)
        elif progress:
            self._record(before, tracking.judged_again(before, data), data, progress.last_round, failure)
        if failure:
            raise failure

    def _round(self) -> list[Entry]:
        try:
            jobs = self.read_list()
            if self.audience.column:
                find_column(self.audience.column, jobs.columns)
        except (DropqueueError, OSError) as error:
            raise RoundFailed("list", f"the list cannot be read: {error}") from None
        log.info(f"Scanning {jobs.description}")
        try:
            return list(self.probe(jobs))
        except (DropqueueError, OSError) as error:
            raise RoundFailed("round", f"the sites cannot be probed: {error}") from None

    def _record(
        self,
        before: Sequence[Watched],
        after: Sequence[Watched],
        data: ReleaseData,
        last_round: float,
        failure: RoundFailed | None,
    ) -> None:
        now, history = utc(self.clock()), self.history
        earlier = history.progress() or Progress(0, 0, {}, {})
        modules = any(job.believed["modules_checked"] for job in after)
        # The totals are of what the latest round saw, so a silent site never counts as current.
        totals = dict(Counter(str(standing(site.row)) for site in sites(job.seen for job in after)))
        blind = _blindness(after, data, modules, failure)
        update = Update(
            f"{now:%Y-%m-%dT%H:%M:%SZ}",
            totals,
            wording.release_data(data, modules),
            went_blind=[words for cause, words in blind.items() if cause not in earlier.blind],
            sees_again=[_SEES_AGAIN[cause] for cause in earlier.blind if cause not in blind],
        )
        look = tracking.compare(before, after, update.time)
        had_round = last_round != earlier.last_round
        with history.transaction():
            if had_round or look.changes or totals != earlier.totals:
                history.set_state(after, look.sites)
            if look.changes or update.went_blind or update.sees_again:
                history.add_update(update, look.changes)
            history.set_day(now.date(), totals)
            history.set_progress(Progress(last_round, now.timestamp(), totals, blind))
        if had_round or look.changes:
            log.info(f"{count(len(look.changes), 'change')}. {tally(totals)}")
        if self.stack:
            with suppress(RedisAway):  # the next look shares it again
                share_overview(history, self.stack)
        deliver(history, self.audience, update, data)


def _blindness(
    jobs: Sequence[Watched], data: ReleaseData, modules: bool, failure: RoundFailed | None
) -> dict[str, str]:
    """Why silence from the watcher cannot be taken for good news now."""
    blind = {}
    if failure:
        blind[failure.cause] = f"No site is being probed, because {failure}"
    checked = min(data.checked, data.modules_checked) if modules else data.checked
    if data.now - checked.timestamp() >= DAY and (why := data.why_stale(modules)):
        blind["feeds"] = f"The feeds have been silent for a day or more. {why}"
    if share := tracking.silent_share(jobs):
        blind["sites"] = (
            f"Most sites are unreachable: {share[0]:,} of {share[1]:,} addresses gave no answer. "
            "Check the watcher's own network."
        )
    return blind
