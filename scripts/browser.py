"""Chromium, cut off from the internet. The PDF and the browser tests both use it."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import BrowserContext, Route

MATHJAX_URL = re.compile(
    r"https://cdn\.jsdelivr\.net/npm/(mathjax|@mathjax/[\w-]+)(?:@[^/]*)?/([^?]+)"
)
BROWSERS = [
    "chromium-headless-shell",  # it has no windows to draw, so it is faster
    "chromium",
    "google-chrome",
    "chromium-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
]


def find_chromium() -> str:
    chosen = os.environ.get("CHROMIUM")
    names = [chosen] if chosen else BROWSERS
    for program in filter(None, map(shutil.which, names)):
        # Ubuntu's `chromium` may be only a script that asks for a snap.
        if subprocess.run([program, "--version"], capture_output=True).returncode == 0:
            return program
    raise FileNotFoundError(
        f"none of {names} runs: install Chromium or Chrome, or set CHROMIUM to its path"
    )


def keep_offline(context: BrowserContext) -> None:
    """Serve MathJax from the folder that make unpacked, and block every other host."""
    folder = os.environ.get("MATHJAX", "")
    if not Path(folder, "mathjax").is_dir():  # or a page would wait for it for ever
        raise FileNotFoundError("use make, which unpacks MathJax and sets MATHJAX to its folder")

    def serve_mathjax_or_block(route: Route) -> None:
        if match := MATHJAX_URL.match(route.request.url):
            path = Path(folder, match[1], match[2])
            route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})
        else:
            route.abort()

    context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), serve_mathjax_or_block)


@contextmanager
def serve(site: Path) -> Iterator[str]:
    """Yield the address of a site, served from a folder as GitHub Pages serves a project."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


if __name__ == "__main__":  # make runs this first, so that it fails before a long build
    try:
        find_chromium()
    except FileNotFoundError as error:
        raise SystemExit(str(error)) from None
