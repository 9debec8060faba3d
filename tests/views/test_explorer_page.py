"""The explorer in headless Chromium, driven by mouse and keyboard."""

import shlex
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

import faultroute as fr
from faultroute.views.explorer.launch import explore

pytestmark = pytest.mark.slow

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


class Visitor:
    def __init__(self, page, network):
        self.page, self.labels = page, list(network.labels)

    def settled(self):
        self.page.wait_for_selector("[aria-busy=true]", state="detached")
        return self.page

    def click(self, *labels):
        """Click a node, or halfway between two."""
        boxes = [self.settled().locator("#nodes circle").nth(self.labels.index(each)).bounding_box() for each in labels]
        x, y = (
            sum(box[at] + box[size] / 2 for box in boxes) / len(boxes) for at, size in (("x", "width"), ("y", "height"))
        )
        self.page.mouse.click(x, y)

    def text(self, selector):
        return self.settled().locator(selector).all_text_contents()

    def routes(self):
        cards = self.settled().locator(".card").all()
        return [[card.locator(part).all_text_contents() for part in ("h3", ".outcome", "li")] for card in cards]

    def colors(self, canvas):
        """Count the distinct solid colors on a canvas."""
        return (
            self.settled()
            .locator(canvas)
            .evaluate(
                """(canvas) => {
                const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
                return new Set(new Uint32Array(pixels.buffer).filter((pixel) => pixel >>> 24 === 255)).size;
            }"""
            )
        )


def as_cards(rows):
    return [[[row["router"]], [row["outcome"]], row["path"]] for row in rows]


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Open the explorer. Every visit must pass without a script error, a dialog or a request to another site."""
    mishaps = []

    def open_page(network, routers):
        url = stack.enter_context(explore(network, routers, browser=False)).url
        page = stack.enter_context(browser.new_page(permissions=["clipboard-read", "clipboard-write"]))
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: mishaps.append(error))
        page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and mishaps.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or mishaps.append(request.url))
        page.goto(url)
        return Visitor(page, fr.load_network(network))

    with ExitStack() as stack:
        yield open_page
    assert not mishaps


def test_failing_a_link_changes_the_path_as_the_route_command_says(visit, cli):
    visitor = visit("hypercube:4", ["shortest", "stale"])
    before = visitor.routes()
    assert before[0][2] == ["0000", "0001", "0011", "0111", "1111"]
    assert not visitor.colors("#damage")

    visitor.click("0001", "0011")

    arguments = ["route", "hypercube:4", "0000", "1111", "-r", "shortest", "-r", "stale", "--fail-link", "0001", "0011"]
    assert before != visitor.routes() == as_cards(cli(*arguments, "--json").json)
    assert visitor.text(".outcome") == ["delivered", "dropped"]
    assert visitor.page.locator("#trails [data-router=stale] .hop").count() == 1
    assert visitor.colors("#damage")
    visitor.page.click("#copy")
    visitor.page.get_by_text("Copied").wait_for()
    assert visitor.page.evaluate("navigator.clipboard.readText()") == shlex.join(["faultroute", *arguments])

    visitor.click("0001", "0011")
    assert visitor.routes() == before


def test_ends_are_picked_nodes_fail_and_the_stepper_walks(visit, cli):
    visitor = visit("mesh:5x5", "shortest")
    visitor.settled().get_by_label("picks the source").check()
    for label in ("0,2", "4,2", "2,2"):
        visitor.click(label)
    [route] = cli("route", "mesh:5x5", "0,2", "4,2", "-r", "shortest", "--fail-node", "2,2", "--json").json
    assert visitor.routes() == as_cards([route])

    visitor.page.click("#first")
    for hop in range(route["hops"]):
        assert visitor.text(".here") == [route["path"][hop]]
        assert visitor.page.locator("#trails .hop:not(.ahead)").count() == hop
        visitor.page.click("#forward")
    assert visitor.page.is_disabled("#forward")


def test_the_slider_s_faults_replay_and_one_of_them_can_be_repaired(visit, cli):
    visitor = visit("torus:6x6", ["shortest", "stale"])
    visitor.settled().select_option("#model", "nodes")
    visitor.page.fill("#seed", "3")
    visitor.page.fill("#percent", "25")
    assert visitor.text("#fault-count") == ["0 links, 9 nodes"]
    assert visitor.routes() == as_cards(cli(*shlex.split(visitor.text("#command")[0])[1:], "--json").json)

    repaired, *rest = visitor.text("#inside .dead")
    visitor.click(repaired)
    assert visitor.text("#inside .dead") == rest
    assert visitor.text("#command")[0].count("--fail-node") == 8


def test_load_colors_the_links_and_follows_the_faults(visit):
    visitor = visit("mesh:4x4", "shortest")
    plain = visitor.colors("#wires")
    visitor.page.select_option("#load", label="shortest")
    visitor.click("1,1")
    [expected] = fr.evaluate("mesh:4x4", "shortest", faults=fr.fail("mesh:4x4", nodes=["1,1"]))
    assert visitor.text("#most-load") == [str(expected.max_load)]
    assert visitor.colors("#wires") > plain + 5


def test_shift_click_fails_one_cable_of_several(visit, tmp_path):
    trunk = tmp_path / "trunk.edges"
    trunk.write_text("0 1\n" * 3)
    visitor = visit(trunk, "shortest")
    visitor.settled().keyboard.down("Shift")
    visitor.click("0", "1")
    assert visitor.text("#labels text") == ["2/3"]
    assert visitor.text("#command")[0].endswith("--fail-port 0 0")


def test_a_network_that_no_command_can_name_offers_no_command(visit):
    visitor = visit(fr.Network.from_links(2, [(0, 1)]), "shortest")
    assert visitor.text(".outcome") == ["delivered"]
    assert visitor.text("#command") == [""]
    assert visitor.page.is_disabled("#copy")


def test_a_node_labeled_script_stays_text_everywhere(visit):
    labels = ["<script>", "<img src=x onerror=alert(1)>", "</svg><b>end"]
    visitor = visit(fr.Network.from_links(3, [(0, 1), (1, 2)], labels=labels, name="<i>net</i>"), "shortest")
    assert visitor.routes()[0][2] == labels
    assert sorted(visitor.text("#labels text")) == sorted(labels)
    assert visitor.text("#name") == ["<i>net</i>"]

    visitor.page.fill("#search", "<scr")
    assert visitor.text("#found .name") == ["<script>"]
    visitor.page.locator("#found").get_by_role("button", name="to", exact=True).click()
    assert visitor.text("#target") == ["<script>"]
    visitor.click("<script>")
    assert visitor.text("#tip") == ["<script>"]
    assert visitor.page.locator("body :is(script, img, b, i)").count() == 0
