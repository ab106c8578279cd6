import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.graphs import write_model
from tests.support.reported import CASES, HOSTILE, HOSTILE_SHOWN, write_case, write_sliced_table


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launcher = shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)
        if launcher is None:
            pytest.skip("Chromium is not installed, so the HTML report is not tested")
        # Debian's launcher works only under /usr; the program itself works wherever it is unpacked.
        program = Path(launcher).parents[1] / "lib" / "chromium" / "chromium"
        yield playwright.chromium.launch(executable_path=program if program.exists() else launcher)


@pytest.fixture
def show(shapeproof, browser, tmp_path):
    """show(model, *words) opens a report. It may log no error, and fetch nothing but itself."""
    report, faults, context = tmp_path / "report.html", [], None

    def open_report(model, *words, **options):
        nonlocal context
        result = shapeproof("check", model, *words, "--format", "html", "--output", report)
        assert result.returncode != 2, result.stderr
        context = browser.new_context(offline=True, **options)
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda asked: asked.url == report.as_uri() or faults.append(asked.url))
        page.goto(report.as_uri())
        return page

    yield open_report
    if context:
        context.close()
    assert faults == []


def column(page, number):
    return page.locator(f"#obligations td:nth-child({number})").all_text_contents()


def cells(page):
    """What the first map says of each size."""
    found = page.locator(".map").first.locator("td.cell")
    titles = found.evaluate_all("cells => cells.map(cell => cell.title)")
    return dict(title.split(": ") for title in titles)


@pytest.mark.parametrize("case", CASES)
def test_the_page_has_the_verdict_and_each_finding(shapeproof, show, tmp_path, case):
    model, flags, verdict = write_case(tmp_path, case)
    page, findings = show(model, *flags), shapeproof.check(model, *flags)[1]["findings"]
    assert page.text_content("h1 .badge") == verdict
    assert page.locator(".message").all_text_contents() == [f["message"] for f in findings]
    assert {f["constraint"] for f in findings if f["status"] != "warning"} <= set(column(page, 3))


def test_the_filter_takes_words_and_a_status(shapeproof, show, bert):
    page, total = show(bert), shapeproof.check(bert)[1]["obligations"]["total"]
    assert page.text_content("#matches") == f"{total} of {total}"
    assert column(page, 1)[:3] == ["refuted", "runtime", "proved"]
    page.fill("#filter", "BROADCAST embeddings/add")
    assert column(page, 1) == ["refuted", "proved", "proved"]
    assert set(column(page, 2)) == {"embeddings/add"}
    page.select_option("#status", "refuted")
    assert column(page, 3) == ["Add.broadcast"]
    page.fill("#filter", "no such words")
    assert (column(page, 1), page.text_content("#matches")) == ([], f"0 of {total}")


def test_a_long_table_is_shown_a_page_at_a_time(show, bert):
    page = show(bert)
    assert len(column(page, 1)) == 200
    page.click("#more")
    assert len(column(page, 1)) == 400
    page.select_option("#status", "runtime")
    assert page.is_hidden("#more")


def test_the_copied_flags_give_a_proof(shapeproof, show, bert):
    page = show(bert, permissions=["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.wait_for_selector("#copy:text('Copied')")
    flags = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert shapeproof.check(bert, *flags)[1]["verdict"] == "proved"


def test_the_slice_has_formulas_and_numbers_and_counts_what_it_skips(show, tmp_path):
    page = show(write_sliced_table(tmp_path))
    picture = page.locator(".slice").first

    def texts(style):
        return picture.locator(style).all_text_contents()

    assert texts(".focus text") == ["Add", "add"]
    assert texts(".formula") == ["f32[seq]", "f32[8]", "f32[min(seq, 8)]"]
    assert texts(".number") == ["f32[9]", "f32[8]"]
    assert texts(".skipped") == ["via 2 nodes not drawn"]


def test_the_map_follows_the_contract_and_the_flags(show, tmp_path):
    model, _, _ = write_case(tmp_path, "refuted")
    page = show(model, "--assume", "n + m != 9")
    found = cells(page)
    assert len(found) > 100
    for place, meaning in found.items():
        a, b = (int(part.split(" = ")[1]) for part in place.split(", "))
        expected = "works" if a == b or 1 in (a, b) else "fails"
        assert meaning == ("not allowed by the flags" if a + b == 9 else expected), place
    assert page.locator("td.example").all_text_contents() == ["\N{MULTIPLICATION SIGN}"]


def test_the_map_promises_nothing_under_an_inexact_contract(show, tmp_path):
    page = show(write_model(tmp_path, "float[n] a, float[4] b", "c = Add(a, b) y = Mystery(c)"))
    assert set(cells(page).values()) == {"fails", "not ruled out"}
    assert "not exact" in page.text_content(".map figcaption")


@pytest.mark.parametrize("policy", [True, False])
def test_hostile_text_stays_text(show, tmp_path, policy):
    one_line = HOSTILE.replace("\n", "")
    model = write_sliced_table(tmp_path, HOSTILE, dim=HOSTILE, file=one_line, code=one_line)
    page = show(model, bypass_csp=not policy)
    assert page.evaluate("window.ran") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.locator("h3 code").all_text_contents()[1] == HOSTILE_SHOWN
    assert column(page, 2)[0] == HOSTILE_SHOWN
    assert "\x1b" not in page.content()


def test_the_policy_refuses_any_other_script(shapeproof, browser, bert):
    text = shapeproof("check", bert, "--format", "html").stdout
    page = browser.new_page(offline=True)
    page.set_content(text.replace("</main>", "</main><script>window.ran = 1</script>"))
    assert column(page, 1) and page.evaluate("window.ran") is None
