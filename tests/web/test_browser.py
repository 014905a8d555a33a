import json
import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"
PHONE = {"width": 360, "height": 700}

expect.set_options(timeout=30_000)


def upload(page, text, name="table.csv"):
    page.goto("/")
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.set_input_files("input[type=file]", file)


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def train(page, regressor):
    page.get_by_label("Regressor").select_option(regressor)
    press(page, "Train")
    page.get_by_role("link", name="Open the model").press("Enter")


def run_in_shell(command):
    return json.loads(subprocess.run(["sh", "-c", command], capture_output=True).stdout)


def shown_prediction(page):
    return float(page.locator("output").inner_text().replace(",", "").replace("−", "-"))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_a_dropped_file_to_a_prediction(page, server):
    page.goto("/")
    dropped = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "Tour.csv"));
            return transfer;
        }""",
        HOUSES.read_text(),
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    page.get_by_label("Type of rooms").select_option(label="category")
    press(page, "Read again")
    page.wait_for_url("**type=rooms*")
    train(page, "linear")

    page.get_by_label("area").first.fill("140")
    page.get_by_role("combobox", name=re.compile("^rooms")).select_option("4")
    page.get_by_role("combobox", name=re.compile("^district")).select_option("north")
    page.get_by_role("combobox", name=re.compile("^garden")).select_option("true")
    page.get_by_role("spinbutton", name=re.compile("^age")).fill("30")
    press(page, "Predict")

    houses = pl.read_csv(HOUSES)
    row = {"area": 140, "rooms": 4, "age": 30, "district": "north", "garden": True}
    table = pl.concat([houses.drop("price"), pl.DataFrame([row])])
    design = table.to_dummies(["rooms", "district"]).to_numpy().astype(float)
    expected = design[-1] @ np.linalg.lstsq(design[:-1], houses["price"])[0]
    assert shown_prediction(page) == pytest.approx(expected, abs=1)
    expect(page.locator("#answer")).to_contain_text("90% interval")
    expect(page.get_by_role("table", name="Why")).to_contain_text("area = 140")

    press(page, "Set the alias")
    expect(page.locator("#curl")).to_contain_text("tour@production")
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    reply = run_in_shell(page.evaluate("navigator.clipboard.readText()"))
    assert reply["predictions"] == pytest.approx([expected])

    picture = page.get_by_alt_text("Predicted against actual")
    picture.scroll_into_view_if_needed()
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


@pytest.mark.parametrize(
    ("text", "answer", "shown"),
    [
        ("day,y\n01/02/2025,1\n03/04/2025,2\n", "The day comes first", "2025-02-01"),
        ("day,y\n01/02/2025,1\n03/04/2025,2\n", "The month comes first", "2025-01-02"),
        ("a;y\n1,234;1\n2,345;2\n", "The decimal mark is a comma", "1.234 · 2.345"),
    ],
)
def test_an_ambiguous_file_is_settled_by_one_answer(page, text, answer, shown):
    upload(page, text)

    page.get_by_label(answer).check()
    press(page, "Read the file again")

    expect(page.get_by_role("region", name="Columns")).to_contain_text(shown)


def test_a_refused_job_keeps_the_form_and_a_running_one_can_be_cancelled(page, houses):
    page.goto(f"/ui/datasets/{houses}")
    page.get_by_label("Regressor").select_option("random_forest")
    page.get_by_text("Folds, test share").press("Enter")
    page.get_by_label("Number of folds").fill("200")
    page.get_by_label("Model name").fill("two words")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("a name is")

    page.get_by_label("Model name").fill("")
    press(page, "Train")
    press(page, "Cancel")

    expect(page.get_by_role("heading", name="The job was cancelled")).to_be_visible()


def test_users_text_stays_text_and_fits_a_phone(page, server, tmp_path):
    markup = "<img src=x onerror=alert(1)>{{7*7}}"
    shell = f'it\'s "$(touch {tmp_path}/ran)" `id` \\ !! \u202e' + "long" * 60
    levels = ["</option></select><script>alert(2)</script>", "'; touch ran; '", "two\nlines"]
    frame = pl.DataFrame(
        {markup: levels * 10, shell: np.arange(30) % 7, "</title><i>y": np.arange(30) ** 2 % 11}
    )
    page.set_viewport_size(PHONE)

    upload(page, frame.write_csv(), name=f"{markup}.csv")
    expect(page.get_by_role("heading", level=1)).to_have_text(markup)
    assert fits_the_screen(page)
    train(page, "linear")
    for level in levels:
        page.locator("[name=f0]").select_option(" ".join(level.split()))
        press(page, "Predict")
        expect(page.locator("#try form")).not_to_have_attribute("aria-busy", "true")
        reply = run_in_shell(page.locator("#curl").text_content())
        assert reply["predictions"] == pytest.approx([shown_prediction(page)], abs=0.005)
        assert reply["warnings"] == []
    assert not (tmp_path / "ran").exists()

    model = server.get(f"/models/{reply['model']}")
    (report := tmp_path / "report.html").write_bytes(
        server.http.get(f"/models/{model['id']}/report").content
    )
    for address in (None, f"/ui/jobs/{model['job']}", "/", report.as_uri()):
        if address:
            page.goto(address)
        expect(page.locator("main")).to_contain_text("</title><i>y")
        assert page.locator("main :is(script, i, img[src=x])").count() == 0
        assert fits_the_screen(page)
    assert page.evaluate(
        "document.images.length >= 4 && [...document.images].every(i => i.naturalWidth)"
    )
