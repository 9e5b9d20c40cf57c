"""A real Chromium, for the code that a test gives to client.py."""

import os
import shutil
import sys

sys.path.append(os.environ["LAB_DASHBOARD"])

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)

#: What no page should cause: errors, dialogs, and requests to anywhere but its own server.
mishaps = []


def open_page(link, **options):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the dashboard's tests need chromium on the PATH"
    # Chromium looks up its maker's hosts even with its background networking off.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    browser = (
        sync_playwright()
        .start()
        .chromium.launch(executable_path=chromium, args=[rules, "--no-proxy-server"])
    )
    context = browser.new_context(viewport={"width": 1440, "height": 960}, **options)
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: mishaps.append(error.stack))
    page.on("dialog", lambda dialog: mishaps.append(dialog.message))
    page.on("request", lambda r: r.url.startswith(link) or mishaps.append(r.url))
    page.on("console", lambda m: "Policy" in m.text and mishaps.append(m.text))
    page.goto(link)
    return page


def painted(page, selector):
    """The share of a chart's pixels that have a strong colour."""
    return page.eval_on_selector(
        f"{selector} canvas",
        """canvas => {
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let strong = 0;
            for (let i = 0; i < data.length; i += 4) strong += data[i + 3] > 0 && Math.abs(data[i] - data[i + 2]) > 40;
            return strong / (data.length / 4);
        }""",
    )


def watch_updates(page):
    page.evaluate(
        """() => {
            const seen = (window.seen = { milliseconds: [], bytes: [] });
            new PerformanceObserver((list) => {
                for (const entry of list.getEntries()) {
                    if (entry.name === "show") seen.milliseconds.push(entry.duration);
                    else seen.bytes.push(entry.decodedBodySize);
                }
            }).observe({ entryTypes: ["measure", "resource"] });
        }"""
    )


def updates(page):
    return page.evaluate("({ ...seen, heap: performance.memory.usedJSHeapSize })")
