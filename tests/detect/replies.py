"""Makes replies and sites for the tests. A site is a function from a path to its reply."""

from demo.server import Response

GENERATOR = '<meta name="Generator" content="Drupal 10 (https://www.drupal.org)">'
EXPIRES = {"Expires": "Sun, 19 Nov 1978 05:00:00 GMT"}
BY_DRUPAL = {"X-Generator": "Drupal 10 (https://www.drupal.org)", **EXPIRES}
ARTICLE = "<p>Words of an ordinary page.</p>" * 80


def page(html, status=200, headers=None):
    return Response(status, html.encode(), headers or {})


def redirect(location, status=302, headers=None):
    return Response(status, headers={"Location": location, **(headers or {})})


PASSWORD_FORM = page("<title>Example University</title><form><input type=password></form>")


def with_html(reply, html):
    return Response(200, reply.body + html.encode(), reply.headers)


def with_scripts(reply, *sources):
    return with_html(reply, "".join(f'<script src="{source}"></script>' for source in sources))


def over(top, below):
    """The site `top`, with `below` for the paths that it lacks."""
    return lambda path: reply if (reply := top(path)).status != 404 else below(path)


def rewriting(site, rewrite, endings=(".js", ".css")):
    def rewritten(path):
        reply = site(path)
        return Response(200, rewrite(reply.body)) if reply.status == 200 and path.endswith(endings) else reply

    return rewritten


def minify(body):
    return body.replace(b" ", b"")


def asked_for_installer(row):
    return any("install" in path.lower() for path in row["paths"])
