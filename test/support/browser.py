"""A real browser, for the operator's page."""

import contextlib
import re
import shutil

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def browser_tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        tab = browser.new_page()
        tab.set_default_timeout(90_000)
        yield tab
        browser.close()


def open_page(tab, trials):
    """``trials`` is the command, running in the background."""
    trials.wait_for_log("to run the trials")
    tab.goto(re.search(r"Open (http\S+)", trials.log)[1])
