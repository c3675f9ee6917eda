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


_LAYOUT_FAULTS = """(dpi) => {
  document.querySelectorAll("details").forEach(one => one.open = true);
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  for (const table of document.querySelectorAll("table"))
    if (table.scrollWidth > table.clientWidth + 1)
      faults.push(`columns are hidden: ${table.rows[0].textContent}`);
  for (const plot of document.querySelectorAll("img[src^='data:image/png']")) {
    const label = 9 / 72 * dpi * plot.clientWidth / plot.naturalWidth;
    if (label < 11 || label > 17) faults.push(`9-point labels are ${label} px high: ${plot.alt}`);
  }
  const answer = document.querySelector(".answer");
  if (!answer || answer.getBoundingClientRect().top > 250) faults.push("it does not open with its answer");
  return faults;
}"""


def layout_faults(tab, page):
    """What makes a report hard to read on a phone or a laptop."""
    from simreal_ros.report.page import PLOT_DPI

    tab.goto(page.absolute().as_uri())
    faults = []
    for width in (390, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        faults += [f"At {width} px, {fault}" for fault in tab.evaluate(_LAYOUT_FAULTS, PLOT_DPI)]
    return faults
