"""A report in headless Chromium, with no network."""

import contextlib
import shutil

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextlib.contextmanager
def opened(browser, report, width=1280, height=900, fragment=""):
    """Yield the page once it is ready. Any console error, or request for anything else, fails."""
    faults, url = [], report.as_uri()

    def check_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(request.url)

    with browser.new_context(offline=True, viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(180_000)  # for a busy machine
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", check_request)
        try:
            page.goto(url + fragment)
            page.wait_for_selector("[aria-busy=true]", state="detached")
            yield page
        finally:
            assert not faults, faults
