"""The console as its owner uses it, in Chromium at the width of a phone."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.served import PASSWORD, free_port
from tests.daemon.stage import framed, write_video

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = "Zoë <i>O'Neil</i>"
PATIENCE_MS = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 320, "height": 640}) as context:
        page, complaints = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said))
        yield page
        assert not complaints


def sign_in(page, url):
    page.goto(url)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Live")).to_be_visible()


def go_to(page, *links):
    for link in links:
        page.get_by_role("link", name=link).click()


def press(page, text):
    """Reach a control with Tab alone, and press it."""
    page.wait_for_load_state()
    for _ in range(40):
        page.keyboard.press("Tab")
        focused = page.locator(":focus")
        if focused.count() and text in focused.inner_text():
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reaches {text!r}")


def test_enrol_by_upload_be_accepted_be_erased_be_rejected(
    page, cli, start, recognizer, faces, tmp_path
):
    recognizer.enroll("Bob", faces["Bob"][:3])
    visit = [(framed(faces["Ada"][3], size=(320, 240)), 1.5), (framed(size=(320, 240)), 1.5)]
    video = write_video(tmp_path / "door.avi", visit * 100)
    listen = f"--listen=127.0.0.1:{free_port()}"
    url = cli("console", "enable", "--password-stdin", listen, input=PASSWORD).stdout.strip()
    daemon = start(video, liveness="off")
    daemon.until(lambda: "The console is at" in daemon.journal)

    sign_in(page, url)
    expect(page.get_by_text("The face is clear enough to judge.")).to_be_visible()
    expect(page.get_by_alt_text("The door camera")).to_have_js_property("naturalWidth", 320)

    go_to(page, "People", "Enrol from photos")
    page.get_by_label("Name").fill(NAME)
    page.get_by_label("Photos").set_input_files(faces["Ada"][:3])
    page.get_by_role("button", name="Enrol").click()
    expect(page.get_by_text(f"{NAME} has 3 faces enrolled.")).to_be_visible()

    go_to(page, "Decisions")
    newest = page.get_by_role("listitem").first
    expect(newest).to_contain_text(f"Accepted {NAME} The face matches.")
    assert daemon.identified(decision="accept")["person"] == NAME

    go_to(page, "People", NAME)
    page.get_by_text("Erase this person").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_role("status")).to_contain_text("erased")

    go_to(page, "Decisions")
    expect(newest).to_contain_text("Rejected The face does not match.")
    expect(page.get_by_role("main")).to_contain_text("Accepted someone erased")
    expect(page.get_by_role("main")).not_to_contain_text("Zoë")

    cli("console", "enable", "--password-stdin", listen, input="a new password")
    expect(page.get_by_label("Password")).to_be_visible()


def test_a_check_is_overruled_and_a_face_dropped_by_keyboard(page, served, ada, faces, recognizer):
    sign_in(page, served.url)
    for link, heading in (("People", "People"), ("Ada", "Ada"), ("Add photos", "Enrol from")):
        press(page, link)
        expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
    page.get_by_label("Photos").set_input_files(faces["Eve"][0])
    press(page, "Enrol")
    expect(page.get_by_text("does not match")).to_be_visible()
    press(page, "enrol anyway")
    expect(page.get_by_text("Ada has 4 faces enrolled.")).to_be_visible()

    press(page, "Ada")
    expect(page.get_by_alt_text("Face 4")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Drop")
    expect(page.get_by_text("The face is dropped.")).to_be_visible()
    assert recognizer.gallery.get("Ada").faces == 3
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()


def test_no_page_is_wider_than_a_phone(page, served, ada, recognizer):
    recognizer.gallery.update("Ada", name="W" * 200, badges=["8" * 200])
    sign_in(page, served.url)
    about = f"?person={ada.id}"
    paths = ("people", f"people/{ada.id}", "enrol/photos", "enrol/camera", f"decisions{about}")
    for path in ("", *paths, "health"):
        page.goto(f"{served.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
