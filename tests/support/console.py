"""The web console in Chromium, by Playwright."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Locator, expect, sync_playwright

from support.paths import ROOT
from support.server import Server
from support.waiting import TIMEOUT

CHROMIUM = shutil.which(os.environ.get("FRAZIL_CHROMIUM", "chromium"))
AXE = ROOT / "console/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=TIMEOUT * 1000)


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


class Console:
    """A browser's window on a server. `faults` gathers what its log calls an error."""

    def __init__(self, browser: Browser, server: Server) -> None:
        self.server = server
        size = {"width": 1360, "height": 860}
        self.context = browser.new_context(viewport=size, timezone_id="UTC")
        self.context.set_default_timeout(TIMEOUT * 1000)
        self.page = self.context.new_page()
        self.faults: list[str] = []
        self.page.on("console", lambda it: it.type == "error" and self.faults.append(it.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(f"a script ran: {dialog.message}"))

    def open(self, place: str = "") -> None:
        self.page.goto(f"{self.server.url}/#/{place}")

    @property
    def top(self) -> Locator:
        """The dialog, if one is open."""
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page.locator("body")

    def button(self, name: str, within: Locator | None = None) -> Locator:
        """Or link."""
        scope = within or self.top
        as_link = scope.get_by_role("link", name=name, exact=True)
        return scope.get_by_role("button", name=name, exact=True).or_(as_link)

    def click(self, name: str, within: Locator | None = None) -> None:
        self.button(name, within).first.click()

    def field(self, label: str, within: Locator | None = None) -> Locator:
        scope = within or self.top
        return scope.get_by_label(label, exact=True).and_(scope.locator("input, select, textarea"))

    def fill(self, values: dict[str, object], within: Locator | None = None) -> None:
        for label, value in values.items():
            field = self.field(label, within)
            if field.evaluate("element => element.tagName") == "SELECT":
                field.select_option(label=str(value))
            else:
                field.fill(str(value))

    def choose(self, name: str, within: Locator | None = None) -> None:
        (within or self.top).get_by_role("radio", name=name).first.check()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def sees(self, text: str, within: Locator | None = None) -> None:
        expect(within or self.page.locator("body")).to_contain_text(text)

    def rows(self, table: str) -> list[list[str]]:
        found = self.page.get_by_role("table", name=table, exact=True).first
        return list(
            found.evaluate(
                "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))"
            )
        )

    def drop(self, path: Path) -> None:
        make = """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }"""
        transfer = self.page.evaluate_handle(make, [path.name, path.read_text()])
        self.page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})

    def settle(self) -> None:
        self.page.locator("h1").wait_for()
        expect(self.page.locator(".loading, [aria-busy=true]")).to_have_count(0)

    def audit(self, name: str) -> None:
        """Has axe-core look at the page, light and wide and then dark and narrow."""
        self.settle()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        for scheme, width in (("dark", 400), ("light", 1360)):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": 860})
            expect(self.page.locator("html")).to_have_css("color-scheme", scheme)
            # Its look at the style sheets would break the content security policy.
            report = self.page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
            if folder := os.environ.get("FRAZIL_SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)
            assert [
                (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
                for each in report["violations"]
                if each["impact"] in ("serious", "critical")
            ] == []
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, name
