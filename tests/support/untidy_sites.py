"""Real releases as owners keep them: patched, half updated, pruned, behind a CDN. For bench.accuracy.

Each kind of site is a function that yields, for one release, the sites of that kind that run it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from data.clones import Release
from demo.server import Response
from dropqueue.drupal.versions import major_of
from tests.support.release_sites import answer

Site = Callable[[str], Response]  # from a path without its first slash
_STATIC = (".js", ".css")


@dataclass
class Case:
    """One release, with what is needed to make untidy sites of it."""

    release: Release
    earlier: list[Release]  # nearest first
    later: list[Release]  # of the same major, nearest first
    asked: list[str]  # the paths that its hardened site is asked for
    asked_if_stock: list[str]

    @property
    def major(self) -> int:
        return major_of(self.release.version)

    def site(self, hardened: bool = True, **replies: Response) -> Site:
        return lambda path: replies.get(path) or answer(self.release, path, hardened=hardened)

    def back(self, *steps: int) -> list[Release]:
        """Earlier releases of the same major."""
        same = [release for release in self.earlier if major_of(release.version) == self.major]
        return [same[step - 1] for step in steps if step <= len(same)]

    def others(self, *steps: int) -> list[Release]:
        """The releases that many steps before it, and the first and the tenth after it in its major."""
        return [self.earlier[step - 1] for step in steps if step <= len(self.earlier)] + self.later[:10:9]

    def swapped(self, path: str, sources: list[Release], hardened: bool = True) -> Iterator[Site]:
        own = self.release.static_files.get(path)
        source = next((other for other in sources if other.static_files.get(path, own) != own), None)
        if own and source:
            yield self.site(hardened, **{path: answer(source, path)})


def could_tell(site: Site, release: Release, named: list[Release]) -> bool:
    """Whether `site` serves a file as `release` has it, and as none of the `named` releases do."""
    for path, blob in release.static_files.items():
        if all(other.static_files.get(path) != blob for other in named) and site(path) == answer(
            release, path
        ):
            return True
    return False


def _over(top: Site, below: Release) -> Site:
    return lambda path: reply if (reply := top(path)).status != 404 else answer(below, path)


def _minified(site: Site, endings: tuple[str, ...]) -> Site:
    def minified(path: str) -> Response:
        reply = site(path)
        return replace(reply, body=b"".join(reply.body.split())) if path.endswith(endings) else reply

    return minified


def _front(case: Case, hardened: bool, html: str) -> Site:
    front = answer(case.release, "", hardened=hardened)
    return case.site(hardened, **{"": replace(front, body=front.body + html.encode())})


def one_file_backported(case: Case) -> Iterator[Site]:
    for path in case.asked:
        yield from case.swapped(path, case.later)


def one_file_not_updated(case: Case) -> Iterator[Site]:
    for path in case.asked:
        yield from case.swapped(path, case.back(*range(1, 200)))


def one_file_of_an_earlier_major(case: Case) -> Iterator[Site]:
    earlier = [release for release in case.earlier if major_of(release.version) != case.major]
    for path in case.asked:
        yield from case.swapped(path, earlier[:1])


def one_file_edited(case: Case) -> Iterator[Site]:
    for path in case.asked:
        if path in case.release.static_files:
            own = answer(case.release, path)
            yield case.site(True, **{path: replace(own, body=own.body + b"/* A local change. */")})


def one_file_of_another_release_on_a_stock_site(case: Case) -> Iterator[Site]:
    for path in case.asked_if_stock:
        for sources in (case.later, case.earlier):
            yield from case.swapped(path, sources, hardened=False)


def one_file_deleted(case: Case) -> Iterator[Site]:
    for path in case.asked:
        if path in case.release.static_files:
            yield case.site(True, **{path: Response(404)})


def modules_and_themes_deleted(case: Case) -> Iterator[Site]:
    site = case.site()
    yield lambda path: Response(404) if "modules/" in path or "themes/" in path else site(path)


def copied_over_an_older_release(case: Case) -> Iterator[Site]:
    for old in case.earlier[:1] + case.earlier[24:25]:
        yield _over(case.site(), old)


def drupal_7_left_in_the_root(case: Case) -> Iterator[Site]:
    """With a page that does not show whether core is in core/."""
    seven = next((release for release in case.earlier if major_of(release.version) == 7), None)
    if seven and case.major >= 8:
        bare = {"": Response(200, b"<body>", {"X-Drupal-Cache": "HIT"})}
        yield _over(case.site(False, **bare), seven)
        yield _over(_minified(case.site(True, **bare), _STATIC), seven)


def old_changelog(case: Case) -> Iterator[Site]:
    for old in case.back(1, 2, 5, 20) if case.major < 8 else ():
        yield case.site(False, **{"CHANGELOG.txt": answer(old, "CHANGELOG.txt")})


def old_changelog_and_minified_files(case: Case) -> Iterator[Site]:
    for site in old_changelog(case):
        for endings in (_STATIC, (".js",), (".css",)):
            yield _minified(site, endings)


def changelog_of_a_later_release(case: Case) -> Iterator[Site]:
    for new in case.later[:1] + case.later[-1:] if case.major < 8 else ():
        yield case.site(False, **{"CHANGELOG.txt": answer(new, "CHANGELOG.txt")})


def generator_of_another_major(case: Case) -> Iterator[Site]:
    """The one before, and one that would clear the installer of Drupal 8."""
    for major in (case.major - 1, 9) if case.major == 8 else (case.major - 1,) if case.major > 8 else ():
        site = _front(
            case, True, f'<meta name="Generator" content="Drupal {major} (https://www.drupal.org)">'
        )
        yield site
        yield case.site(False, **{"": site("")})


def scripts_of_another_site(case: Case) -> Iterator[Site]:
    """On another host, which is never contacted, and in a folder of the same host."""
    for other in case.back(5) if case.major >= 7 else ():
        script = f"{'core/' if case.major >= 8 else ''}misc/ajax.js?v={other.version}"
        for place in ("https://other.invalid", "/other"):
            yield _front(case, False, f'<script src="{place}/{script}"></script>')
    if case.major == 8:
        sheet = f"/other/sites/default/files/css/css_{'a' * 43}.css?delta=0&include=a"  # as from 10.1 on
        yield _front(case, True, f'<link rel="stylesheet" href="{sheet}">')


def stale_page(case: Case) -> Iterator[Site]:
    """The front page of another release, which states its version, with and without a word of the cache."""
    for other in case.others(1, 5, 40) if case.major >= 7 else ():
        if major_of(other.version) >= 7:
            front = answer(other, "")
            script = f"{'core/' if major_of(other.version) >= 8 else ''}misc/ajax.js?v={other.version}"
            front = replace(front, body=front.body + f'<script src="/{script}"></script>'.encode())
            for hardened in (False, True):
                yield case.site(hardened, **{"": front})
            yield case.site(True, **{"": replace(front, headers={**front.headers, "Age": "9000"})})


def stale_page_and_minified_files(case: Case) -> Iterator[Site]:
    """Scripts or style sheets, so that the other kind can still tell."""
    for site in stale_page(case):
        for ending in _STATIC:
            yield _minified(site, (ending,))


def stale_authorize_page(case: Case) -> Iterator[Site]:
    """After a deploy or a rollback with no cache rebuild, on a site that has deleted install.php."""
    for other in case.others(1, 5, 40) if case.major >= 8 else ():
        if major_of(other.version) >= 8:
            stale = answer(other, "core/authorize.php")
            yield case.site(False, **{"core/install.php": Response(404), "core/authorize.php": stale})


def misleading_weak_sign(case: Case) -> Iterator[Site]:
    """A page whose only hint at the version is a sign of another era."""
    sheets = "/sites/default/files/css/css_"
    for era, link in (
        (range(6, 7), f"{sheets}{'0f' * 16}.css"),
        (range(7, 99), f"{sheets}{'a' * 43}.css"),
        (range(10, 99), f"{sheets}{'a' * 43}.css?delta=0&include=a"),
        (range(6, 8), "/modules/system/system.css"),
        (range(8, 99), "/core/themes/stable/css/a.css"),
    ):
        if case.major not in era:
            front = Response(
                200, f'<link rel="stylesheet" href="{link}">'.encode(), {"X-Drupal-Cache": "HIT"}
            )
            yield case.site(True, **{"": front})


def soft_404(case: Case) -> Iterator[Site]:
    """The front page, a redirect or a line of text stands in for every missing file."""
    site = case.site()
    for stand_in in (site(""), Response(302, headers={"Location": "/"}), Response(200, b"No such file.")):
        yield partial(_standing_in, site, stand_in)


def _standing_in(site: Site, stand_in: Response, path: str) -> Response:
    return reply if (reply := site(path)).status != 404 else stand_in


KINDS = (
    one_file_backported,
    one_file_not_updated,
    one_file_of_an_earlier_major,
    one_file_edited,
    one_file_deleted,
    one_file_of_another_release_on_a_stock_site,
    modules_and_themes_deleted,
    copied_over_an_older_release,
    drupal_7_left_in_the_root,
    old_changelog,
    old_changelog_and_minified_files,
    changelog_of_a_later_release,
    generator_of_another_major,
    scripts_of_another_site,
    stale_page,
    stale_page_and_minified_files,
    stale_authorize_page,
    misleading_weak_sign,
    soft_404,
)
