"""The backup and upgrade recipes of docs/watch.md, on the real engine."""

import pytest

from tests.stack.test_advisory_day import CORE, publish_advisories
from tests.stack.test_advisory_day import feeds as feeds
from tests.stack.test_advisory_day import stack as stack
from tests.support.helpers import ROOT, run, until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stack", ["demo,watch"], indirect=True)
def test_a_backup_restores_the_history_and_a_dry_run_uses_up_nothing(stack, feeds):
    def history():
        return stack("run", "--rm", "-T", "--no-deps", "watch", "dropqueue", "history", "--format", "jsonl")

    def shell(script):
        script = script.replace("docker-compose", stack.program)
        run("sh", "-ec", script, cwd=stack.folder, env=stack.env, timeout=900)

    recipe = (ROOT / "docs/watch.md").read_text().partition("### Backup")[2].split("```")[3]
    back_up, restore = recipe.removeprefix("sh").split("\n\n")

    until(lambda: "3 changes" in stack("logs", "watch"), 180, pause=1)
    shell(back_up)
    stack("stop", "watch")
    publish_advisories(feeds)
    assert CORE in stack("run", "--rm", "-T", "watch", "dropqueue", "watch", "--dry-run")
    assert CORE not in history()

    # Only the backup knows that the sites were fine, so only with it can they be newly insecure.
    stack("run", "--rm", "-T", "watch", "sh", "-c", "rm /data/history.sqlite*")
    shell(restore)
    until(lambda: history().count("newly-insecure") == 2, 180, pause=1)
