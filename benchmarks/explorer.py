"""Time from a click in the explorer to the painted answer, in headless Chromium, against the limit of 200 ms."""

import statistics
from typing import Any

from benchmarks.harness import Unavailable, data_file, program
from faultroute.views.explorer.launch import explore

CLICKS = 9
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

# The answer is on screen once the frame after the one that holds it has begun.
_STOPWATCH = """() => {
    window.painted = new Promise((resolve) => {
        document.addEventListener("pointerup", (click) => {
            const done = () => resolve(performance.now() - click.timeStamp);
            const watcher = new MutationObserver(() => {
                watcher.disconnect();
                requestAnimationFrame(() => requestAnimationFrame(done));
            });
            watcher.observe(document.getElementById("cards"), { childList: true });
        }, { once: true, capture: true });
    });
}"""
_ON_THE_ROUTE = """() => {
    const hops = document.querySelectorAll("#trails > g:first-child .casing");
    const hop = hops[hops.length >> 1];
    const point = hop.getPointAtLength(hop.getTotalLength() / 2).matrixTransform(hop.getScreenCTM());
    return [point.x, point.y];
}"""


def run() -> None:
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise Unavailable("Playwright is not installed") from None
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        _time_clicks(browser, "hypercube:10", ["shortest", "greedy", "sra"])
        _time_clicks(browser, "torus:32x32", ["shortest", "stale", "dfs"])
        _time_clicks(browser, "fattree:28", ["shortest", "stale"])
        _time_clicks(browser, "dragonfly:12,6,7", ["shortest", "stale"])
        for name in ("gml/Kdl.gml", "ibnetdiscover/selene-compute-2021.txt"):
            _time_clicks(browser, str(data_file(f"networks/{name}")), ["shortest", "stale"])


def _time_clicks(browser: Any, network: str, routers: list[str]) -> None:
    """Click on the first router's path, again and again. Load colors follow the routes, and are not waited for."""
    with explore(network, routers, browser=False) as explorer, browser.new_page() as page:
        page.set_default_timeout(300_000)
        page.goto(explorer.url)
        times = [_click(page) for _ in range(CLICKS + 1)][1:]
        page.select_option("#load", "even")
        loaded = [_click(page) for _ in range(CLICKS // 3)]
        print(
            f"  {page.inner_text('#name')} ({page.inner_text('#size')}): {statistics.median(times):.0f} ms "
            f"({min(times):.0f} to {max(times):.0f}); {statistics.median(loaded):.0f} ms with load shown",
            flush=True,
        )


def _click(page: Any) -> float:
    page.wait_for_selector("[aria-busy=true]", state="detached")
    if page.is_enabled("#repair"):
        page.click("#repair")
    page.wait_for_selector("[aria-busy=true]", state="detached")
    page.mouse.move(*page.evaluate(_ON_THE_ROUTE))
    page.wait_for_timeout(300)
    page.evaluate(_STOPWATCH)
    page.mouse.down()
    page.mouse.up()
    return float(page.evaluate("window.painted"))
