"""At 80x24, nothing is cut off on any page or dialog, and every key in the footer does something."""

import pytest
from textual.widgets import Input
from textual.widgets._footer import FooterKey

from fltui.dashboard.dialogs import Dialog
from fltui.dashboard.pages.device import DevicePage
from fltui_core.common.errors import FltuiError
from fltui_core.watch.inventory_status import InventoryStatus
from tests.support.dashboard import dashboard
from tests.support.sshd import write_inventory
from tests.support.stores import RunWriter, two_methods

PAGES = {  # the keys that open each, and what appears last
    "1": "4 devices",
    "1 enter": "CPU",
    "2": "Round 6 took",
    "3": "against",
    "4": "So far",
    "5": "seed=2",
    "6": "emulated",
    "7": "of seeds",
}
DIALOGS = {
    "1 question_mark": "This page",
    "1 S": "Which round",
    "1 r": "Resume 2026",
    "1 o": "PDF figures",
    "1 e": "ONNX",
    "1 n": "Handwritten digits",
    "4 enter": "Round 6",
    "5 question_mark": "This page",
    "5 D": "for good?",
    "6 question_mark": "This page",
    "6 a": "Add devices",
    "7 question_mark": "This page",
    "7 v": "FedProx",
}


@pytest.fixture
def run():
    """A stopped run with troubles, in a sweep that has a verdict."""
    writer = RunWriter(planned=20, sample_s=2, sweep_id="sweep-20260101-120000-study").add_rounds(3)
    writer.flags["pi3-01"] = "throttled"
    writer.lost.add("nano-01")
    run = writer.add_rounds(3).finish("stopped")
    two_methods(({"algorithm.name": "fjord", "seed": 0}, run))
    write_inventory({"name": "pi"})
    return run


async def go_to(user, keys, text):
    while isinstance(user.app.screen, Dialog | DevicePage) or isinstance(user.app.focused, Input):
        await user.press("escape")
    user.app.clear_notifications()
    for key in keys.split():
        await user.press(key)
        await user.sees(PAGES.get(key, ""))
    await user.sees(text)
    await user.pilot.pause(0.1)


def assert_whole(user):
    screen = user.app.screen
    assert "…" not in user.screen, user.screen
    if not isinstance(screen, Dialog):  # A dialog covers parts of the page's boxes.
        for line in user.screen.splitlines():
            assert sum(map(line.count, "╭┏╰┗")) == sum(map(line.count, "╮┓╯┛")), user.screen
    for widget in screen.query("*"):
        assert widget.region.right <= 80 and not widget.show_horizontal_scrollbar, f"{widget}\n{user.screen}"
        assert widget.region.bottom <= 24 or widget.parent.allow_vertical_scroll, f"{widget}\n{user.screen}"


@pytest.mark.slow
async def test_nothing_is_cut_off(run):
    async with dashboard(run) as user:
        for keys, text in (PAGES | DIALOGS).items():
            await go_to(user, keys, text)
            if keys in PAGES:
                await user.sees("q Quit")
            assert_whole(user)
            if user.app.focused and user.app.focused.max_scroll_y:
                await user.press("end")
                assert_whole(user)


@pytest.mark.slow
@pytest.mark.long
async def test_every_key_in_the_footer_does_something(run, monkeypatch):
    def refuse(*_):
        raise FltuiError("This test examines no board.")

    monkeypatch.setattr(InventoryStatus, "run_command", refuse)
    for keys, text in PAGES.items():
        async with dashboard(run) as user:
            tried = {"q"}
            while True:
                await go_to(user, keys, text)
                await user.sees("q Quit")
                shown = {each.key for each in user.app.screen.query(FooterKey)}
                offered = {key for key, active in user.app.screen.active_bindings.items() if active.binding.show}
                if not (left := sorted(shown & offered - tried)):
                    break
                before = user.screen
                await user.press(left[0])
                await user.until(lambda before=before: user.screen != before)
                tried.add(left[0])
                user.app.view.playhead.follow()
                user.app.view.attach(run)
            assert len(tried) >= 5, keys


async def test_a_page_with_nothing_to_act_on_offers_no_key_for_it():
    async with dashboard(None) as user:
        for page, footer in (("3", "q Quit"), ("5", "/ Filter n New q Quit")):
            await user.press(page)
            await user.until(lambda footer=footer: user.screen.splitlines()[-1].strip() == footer)
