import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.fake_fit import ODD_IDS

NAMED = os.environ.get("PPL_MODELS_BROWSER")
NAMES = [NAMED] if NAMED else ["chromium", "chromium-browser", "google-chrome"]
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.mark.skipif(not (BROWSER or NAMED), reason="no Chromium: set PPL_MODELS_BROWSER")
def test_report_loads_offline_without_errors_at_both_widths(report_path):
    assert BROWSER, f"{NAMED} is not installed"
    requests, faults = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE).new_page()
        page.on("request", lambda request: requests.append(request.url))
        # A request that the page's own policy blocks shows in the console.
        for event in ("console", "pageerror", "requestfailed"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.goto(report_path.as_uri())
        page.click("summary")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 40
        assert all(widths)
        assert set(ODD_IDS) <= set(page.locator("details td").all_inner_texts())
        assert page.evaluate("document.scripts.length") == 0
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [report_path.as_uri()]
    assert faults == []
