"""The console as its owner uses it, in Chromium at the width of a phone."""

import shutil
from base64 import b64encode

import pytest
from playwright.sync_api import expect, sync_playwright

from edgeface.decision.records import Reason
from tests.brokers import wait_until
from tests.console.served import PASSWORD, decision, free_port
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
def phone(browser):
    """Each call gives a page in a browser of its own."""
    pages, complaints = [], []

    def new():
        page = browser.new_page(viewport={"width": 320, "height": 640}, ignore_https_errors=True)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said))
        pages.append(page)
        return page

    yield new
    for page in pages:
        page.close()
    assert not complaints


@pytest.fixture
def page(phone):
    return phone()


def sign_in(page, url):
    page.goto(url)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def click(page, button):
    page.get_by_role("button", name=button).click()


def see(page, text):
    expect(page.get_by_role("main")).to_contain_text(text, use_inner_text=True)


def is_filming(owner):
    return "X-Enrolled" in owner.get("/live.jpg").headers


def go_to(page, *links):
    for link in links:
        page.get_by_role("link", name=link).first.click()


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
    expect(page.get_by_text("3 new faces are enrolled.")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)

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
    press(page, "It is the same person")
    see(page, "Ready")
    press(page, "Enrol 1 face")
    expect(page.get_by_alt_text("Face 4")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Drop")
    expect(page.get_by_text("The face is dropped.")).to_be_visible()
    assert recognizer.gallery.get("Ada").faces == 3
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()


@pytest.mark.parametrize("way", ["Cancel", "Sign out", "People", "close"])
def test_filming_ends_with_the_page(page, served, owner, faces, recognizer, way):
    sign_in(page, f"{served.url}/enrol/camera").get_by_label("Name").fill("Ada")
    click(page, "Start")
    wait_until(lambda: is_filming(owner), 60)
    page.close() if way == "close" else page.get_by_text(way, exact=True).click()
    wait_until(lambda: not is_filming(owner), 15)  # left alone, it would film for 30 s
    served.show(faces["Eve"][0])
    assert "1 new face" in owner.follow(owner.upload(faces["Bob"][0], name="Bob")).text
    assert [person.name for person in recognizer.gallery.roster()] == ["Bob"]


def test_filming_follows_one_face_and_stores_those_that_were_shown(
    page, served, owner, faces, ada, recognizer
):
    served.show(faces["Ada"][3])
    sign_in(page, f"{served.url}/enrol/camera").get_by_label("Name").fill("Twin")
    click(page, "Start")
    wait_until(lambda: float(owner.get("/live.jpg").headers.get("X-Enrolled", 0)) > 0.15, 60)
    assert "Another enrolment" in owner.upload(faces["Bob"][0], name="Bob").text
    served.show(faces["Eve"][0])  # who stays in view from here on
    see(page, "already enrolled as")
    expect(page.get_by_text("Ready", exact=True)).to_have_count(0)
    shown = page.get_by_alt_text("Face 1").get_attribute("src")
    page.get_by_role("button", name="It is a different person").first.click()
    expect(page.get_by_text("Ready", exact=True)).to_have_count(1)
    assert [*recognizer.gallery.roster()] == [ada]
    click(page, "Enrol 1 face")
    stored = page.request.get(
        served.url
        + page.get_by_alt_text("Face 1").and_(page.locator("[loading]")).get_attribute("src")
    )
    assert shown.endswith(b64encode(stored.body()).decode())
    assert not recognizer.verify("Twin", faces["Eve"][0]).accepted


def test_each_refused_photo_has_a_thumbnail_and_a_button(page, served, faces, ada, recognizer):
    sign_in(page, f"{served.url}/enrol/photos?person={ada.id}")
    page.get_by_label("Photos").set_input_files([faces["Eve"][0], faces["Bob"][0]])
    click(page, "Enrol")
    rows = page.get_by_role("listitem")
    expect(rows).to_have_count(2)
    for row in rows.all():
        expect(row.get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
        expect(row.get_by_role("button")).to_have_text("It is the same person")
    rows.last.get_by_role("button").click()
    click(page, "Enrol 1 face")
    see(page, "1 new face is enrolled")
    assert recognizer.gallery.get("Ada").faces == 4
    assert not recognizer.verify("Ada", faces["Eve"][0]).accepted


def test_an_old_page_does_not_bring_a_revoked_badge_back(phone, served, ada, recognizer):
    recognizer.gallery.update("Ada", badges=["00124", "00125"])
    one, two, three = (sign_in(phone(), f"{served.url}/people/{ada.id}") for _ in range(3))
    one.get_by_label("Badges").fill("00125")
    click(one, "Save")
    see(one, "Saved.")
    two.get_by_label("Hours").fill("tue 09:00-13:00")
    click(two, "Save")
    see(two, "Saved.")
    three.get_by_label("Badges").fill("00124; 00125; 7")
    click(three, "Save")
    see(three, "Someone else changed this meanwhile")
    click(three, "Save")
    see(three, "Nothing was changed.")
    person = recognizer.gallery.get("Ada")
    assert person.badges == ("00125",) and person.access.hours


def test_photos_go_by_id_and_never_make_a_new_person(phone, served, ada, faces, recognizer):
    one, two = (sign_in(phone(), f"{served.url}/enrol/photos?person={ada.id}") for _ in range(2))
    recognizer.gallery.update("Ada", name="Ada Byron")
    one.get_by_label("Photos").set_input_files(faces["Ada"][3])
    click(one, "Enrol")
    see(one, "1 new face")
    assert [(each.name, each.faces) for each in recognizer.gallery.roster()] == [("Ada Byron", 4)]
    recognizer.gallery.remove("Ada Byron")
    two.get_by_label("Photos").set_input_files(faces["Ada"][4])
    click(two, "Enrol")
    see(two, "no longer in the gallery")
    assert not recognizer.gallery.roster()


def test_off_loopback_is_tls_and_a_forgotten_password_changes_nothing_else(
    page, cli, start, stage, state_dir
):
    port = free_port()
    cli("console", "enable", "--password-stdin", f"--listen=0.0.0.0:{port}", input="forgotten")
    file = state_dir / "console.json"  # a test listens on loopback alone
    file.write_text(file.read_text().replace("0.0.0.0", "127.0.0.1"))
    daemon = start(stage.url, liveness="off")
    daemon.until(lambda: "The console is at" in daemon.journal)
    certificate = page.goto(url := f"https://127.0.0.1:{port}/people").security_details()
    assert certificate["subjectName"] == "edgeface console"
    pem, command = (state_dir / "console.pem").read_text(), page.locator("code").first.inner_text()
    cli(*command.split()[1:], "--password-stdin", input=PASSWORD)
    daemon.until(lambda: daemon.journal.count("The console is at https") == 2)
    see(sign_in(page, url), "Nobody is enrolled")
    assert (state_dir / "console.pem").read_text() == pem

    go_to(page, "Live")
    see(page, "No face in view")
    daemon.process.terminate()
    daemon.finish()
    see(page, "The door does not answer")
    assert "not running" not in daemon.journal and "ended" not in daemon.journal


def test_disable_keeps_edits_and_back_repeats_no_notice(page, served, ada, recognizer):
    sign_in(page, f"{served.url}/people/{ada.id}").get_by_label("Hours").fill("teatime")
    click(page, "Save")
    expect(page.get_by_text("Your edits were not saved")).to_be_in_viewport()
    page.get_by_label("Hours").fill("tue 09:00-13:00")
    click(page, "Disable")
    see(page, "Disabled.")
    assert recognizer.gallery.get("Ada").access.hours
    go_to(page, "Live")
    see(page, "Last decision")
    recognizer.gallery.update("Ada", enabled=True)
    page.go_back()
    expect(page.get_by_role("button", name="Disable")).to_be_visible()
    expect(page.get_by_text("Disabled.")).to_have_count(0)


@pytest.mark.parametrize("path", ["", "health"])
def test_a_silent_cut_is_marked_within_three_seconds(page, served, path):
    page.clock.install()
    sign_in(page, f"{served.url}/{path}")
    page.wait_for_event("response", lambda response: "have=" in response.url)
    held = []
    page.route("**/*", lambda route: held.append(route))
    while len(held) < (1 if path else 2):
        page.wait_for_timeout(50)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2.9)
    expect(page.get_by_text("this page is out of date")).to_be_visible()
    expect(page.get_by_alt_text("The door camera")).to_be_hidden()
    page.unroute("**/*")
    page.clock.resume()
    expect(page.get_by_text("this page is out of date")).to_be_hidden()


def test_an_ended_session_leads_back_to_the_same_page(page, served, ada, faces, recognizer):
    def end_session_and(act):
        page.context.add_cookies([page.context.cookies()[0] | {"value": "ended"}])
        before = page.url
        act()
        see(page, "Your session has ended")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page).to_have_url(before)

    sign_in(page, f"{served.url}/decisions?outcome=reject")
    end_session_and(lambda: None)
    page.goto(f"{served.url}/people/{ada.id}")
    end_session_and(lambda: click(page, "Disable"))
    page.goto(f"{served.url}/enrol/photos?person={ada.id}")
    page.get_by_label("Photos").set_input_files(faces["Ada"][3:6])
    end_session_and(lambda: click(page, "Enrol"))
    assert recognizer.gallery.get("Ada") == ada


def test_no_page_is_wider_than_a_phone(page, served, owner, ada, recognizer, extractor, faces):
    recognizer.gallery.update("Ada", name="W" * 200, badges=["8" * 200])
    owner.submit("/visits", days=1)
    visit = served.visit(extractor, faces["Ada"][3], ada)
    served.log.append(refused := decision(Reason.NOT_ENROLLED), ada.id)
    served.badges[refused.id] = "9" * 200
    sign_in(page, served.url)
    paths = ("people?q=w", f"people/{ada.id}", f"enrol/photos?person={ada.id}", "enrol/camera")
    paths += (f"decisions?person={ada.id}&day=2090-01-01", f"decisions/{refused.id}/badge")
    for path in ("", *paths, "visits", f"visits/{visit}", "health"):
        assert page.goto(f"{served.url}/{path}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
