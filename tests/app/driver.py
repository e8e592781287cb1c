"""Use the explorer in Chromium as a visitor does, and read back what it draws."""

from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

PATIENCE_MS = 120_000

_PIXELS = """canvas => {
  const {width, height} = canvas;
  return [height, width, [...canvas.getContext("2d").getImageData(0, 0, width, height).data]];
}"""


class Visitor:
    """One browser with its own storage. `problems` gathers console errors and outside requests."""

    def __init__(self, browser, address, **options):
        self.address = address
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.problems, self.requests = [], []
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.page.on("console", self._on_console)
        self.page.on("request", self._on_request)

    def _on_console(self, message):
        if message.type == "error":
            self.problems.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https"):
            self.requests.append(request.url)
            if url.netloc != urlsplit(self.address).netloc:
                self.problems.append(f"outside request to {request.url}")

    def open(self, **settings):
        self.page.goto(f"{self.address}?{urlencode(settings)}", wait_until="commit")
        return self.settle()

    def settle(self):
        self.page.wait_for_selector('#explorer[aria-busy="false"]')
        return self

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()
        return self.settle()

    def sample(self, title):
        self.page.get_by_role("group", name="Samples").get_by_role("button", name=title).click()
        return self.settle()

    def upload(self, *paths):
        self.page.get_by_label("Upload a sequence").set_input_files(paths)
        return self.settle()

    def slide(self, label, value):
        self.page.get_by_role("slider", name=label, exact=True).fill(str(value))
        return self.settle()

    def choose(self, label, value):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(value)
        return self.settle()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()
        return self.settle()

    def download(self, name, folder, menu=True):
        if menu:
            self.page.get_by_role("button", name="Export").click()
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name, exact=True).click()
        path = Path(folder, started.value.suggested_filename)
        started.value.save_as(path)
        return path

    def section(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def canvas(self, section, title):
        return self.section(section).get_by_role("img", name=title, exact=True)

    def drawn(self, section, title):
        """A panel's pixels as `[row, column, RGBA]`, from the top left as they are shown."""
        height, width, values = self.canvas(section, title).evaluate(_PIXELS)
        return np.array(values, np.uint8).reshape(height, width, 4)

    def point(self, section, title, row, column, click=False):
        """Move the mouse to a cell of a panel, counted from the top left as it is shown."""
        canvas = self.canvas(section, title)
        canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
        height, width = canvas.evaluate("canvas => [canvas.height, canvas.width]")
        box = canvas.bounding_box()
        x, y = (column + 0.5) / width * box["width"], (row + 0.5) / height * box["height"]
        (self.page.mouse.click if click else self.page.mouse.move)(box["x"] + x, box["y"] + y)
        return self.settle()

    def readout(self, section, title):
        return self.canvas(section, title).locator("..").locator(".readout").text_content()

    def value(self, section, title, row, column):
        """The number that hovering over a cell shows."""
        self.point(section, title, row, column)
        return to_number(self.readout(section, title).split()[0])

    def traces(self, section, title):
        """What Plotly was given for a chart, by the names of its traces."""
        self.section(section).scroll_into_view_if_needed()
        plot = self.section(section).get_by_role("img", name=title).and_(self.page.locator(".plot"))
        plot.and_(self.page.locator('[aria-busy="false"]')).wait_for()
        return {trace["name"]: trace for trace in plot.evaluate("plot => plot.data")}

    def table(self, title):
        rows = self.page.get_by_role("table", name=title).evaluate(
            "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
        )
        columns = rows[0][1:]
        return {r[0]: dict(zip(columns, map(to_number, r[1:]), strict=True)) for r in rows[1:]}

    def complaint(self):
        alert = self.page.locator("#explorer").get_by_role("alert")
        return alert.locator("p").text_content() if alert.count() else None

    def close(self):
        self.context.close()


def to_number(text):
    return np.nan if text in ("missing", "–") else float(text.replace("−", "-"))
