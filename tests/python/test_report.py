"""`report` on each kind of folder, and what it must never do."""

import json
import os
import shutil
import subprocess

import pytest

from conftest import ROOT
from report_page import report
from scripting import NEG, X, script, scripted

RESHARD = "--seed=1", "--op=reshard", "--cases=200", "--fault=reshard-dram-stride"
ONE_NEG = "--seed=1", "--op=neg", "--max-steps=1", "--max-elements=8", "--cases=3", "--out=out"
MARKUP = "</pre></title><img src=x onerror='a(\"b\")'>&amp;"
USE_AFTER_FREE = X, {"op": "deallocate", "in": ["x"]}, NEG


@pytest.fixture
def out(tilecheck):
    (tilecheck.folder / "out").mkdir()
    return tilecheck.folder / "out"


def shell(tilecheck, command):
    return subprocess.run(
        command, shell=True, cwd=tilecheck.folder, capture_output=True, text=True, check=False
    )


def assert_inert(page):
    assert not {"script", "img", "link", "iframe", "object"} & {e.tag for e in page.descendants()}
    for element in page.descendants():
        assert not [name for name in element.attributes if name.startswith(("on", "src"))]
        assert element.attributes.get("href", "#").startswith("#")
    assert "url(" not in page.one("style").text
    (policy,) = (it for it in page.all("meta") if "http-equiv" in it.attributes)
    assert policy["content"].startswith("default-src 'none';")


def test_a_finding_comes_with_a_command_that_shows_it(tilecheck):
    folder = "it's $(touch ran) <b>"
    _, checked = tilecheck.json("check", *RESHARD, "--out", folder)
    (finding,) = checked["findings"]
    page = report(tilecheck, folder)
    assert page.one("h1").text == "1 finding"
    assert finding["message"] in page.one(".message").text
    assert json.loads(page.one(".at-fault").text)["op"] == "reshard"
    assert json.loads(page.one("article").one(".source").text)["steps"] == finding["case"]["steps"]
    assert "wrong_value:reshard" in shell(tilecheck, page.one(".command").text).stdout
    assert not (tilecheck.folder / "ran").exists()
    assert_inert(page)


def test_a_finding_whose_file_is_lost_still_has_its_case(tilecheck):
    _, checked = tilecheck.json("check", *RESHARD, "--out=out")
    (tilecheck.folder / checked["findings"][0]["file"]).unlink()
    card = report(tilecheck).one("article")
    tilecheck.write("case.json", card.one(".source").text)
    assert "wrong_value:reshard" in shell(tilecheck, card.one(".command").text).stdout


def test_coverage_is_that_of_the_campaign(tilecheck):
    _, checked = tilecheck.json("check", "--seed=1", "--cases=30", "--op=neg,reshard", "--out=out")
    page = report(tilecheck)
    assert (page.one("h1").text, page.all("article")) == ("No findings", [])
    assert len(page.all("td.empty")) == checked["coverage"]["empty_cells"] > 0
    (record,) = tilecheck.folder.glob("out/.campaign/*.json")
    calls = json.loads(record.read_text())["coverage"]["calls"]
    shown = {op: [int(cell or 0) for cell in cells] for op, *cells in page.one(".calls").rows()}
    assert shown == {op: calls[op] for op in ("neg", "reshard")}


def test_a_merged_folder_sums_its_shards_and_names_the_missing(tilecheck):
    for shard in (1, 3):
        tilecheck("check", *RESHARD, f"--shard={shard}/3", f"--out=shard{shard}")
    _, merged = tilecheck.json("merge", "shard1", "shard3", "--out=out")
    page = report(tilecheck)
    runs = page.one("header").one("table").rows()
    assert [int(run[0]) for run in runs] == [run["cases"] for run in merged["runs"]]
    assert "missing 1 shard: 2/3" in page.one(".remarks").text
    assert len(page.all("article")) == len(merged["findings"]) == 1


def test_a_campaign_that_ran_nothing_is_no_pass(tilecheck):
    tilecheck("check", *ONE_NEG, "--property=values", *scripted("setup"))
    page = report(tilecheck)
    assert page.one("h1").text == "No case could run"
    assert "no compiler" in page.one(".remarks").text


def test_a_backend_is_never_started(tilecheck):
    tilecheck("check", *ONE_NEG, *scripted("wrong", "log"))
    (tilecheck.folder / "log").unlink()
    card = report(tilecheck).one("article")
    assert not (tilecheck.folder / "log").exists()
    assert card.all("rect.wrong")
    assert "Read it before you run it" in card.text
    assert "wrong_value:neg" in shell(tilecheck, card.one(".command").text).stdout


def test_a_backends_message_stays_text(tilecheck):
    last_words = MARKUP.encode() + b"\x1b[2J\xff\n"
    source = (ROOT / "tests/python/scripted_backend.py").read_text()
    source = source.replace('die("core 17 is on fire", 1)', f"os._exit(os.write(2, {last_words}))")
    backend = script(tilecheck.write("<b>.py", source), "exit")
    tilecheck("check", *ONE_NEG, "--shrink-time=0", *backend)
    page = report(tilecheck)
    assert MARKUP in page.one(".message").text
    assert "\x1b" not in page.text
    assert_inert(page)


def test_names_and_notes_stay_text(tilecheck, out):
    case = (ROOT / "corpus/faults/reshard-dram-stride.json").read_text()
    case = json.loads(case.replace('"t1"', json.dumps(MARKUP)))
    case["note"] = f"wrong_value:reshard, found by {MARKUP}"
    tilecheck.write("out/reshard-dram-stride.json", case)
    odd_name = MARKUP.replace("/", "") + ".json"
    tilecheck.case(*USE_AFTER_FREE, name=f"out/{odd_name}")
    tilecheck.case(X, name=os.fsdecode(b"out/\xff\x1b<img>.json"))
    page = report(tilecheck)
    named, oddly_filed = page.all("article")
    assert named.one(".wrong-map").one("b").text == MARKUP
    assert named.one(".wrong-map").one("svg")["aria-label"].endswith(MARKUP)
    assert f"found by {MARKUP}" in named.one("dl").text
    assert odd_name in shell(tilecheck, oddly_filed.one(".command").text).stdout
    assert r"\xff\x1b<img>.json" in page.one("details.card").one("summary").text
    assert_inert(page)


def test_loose_cases_are_judged_on_the_simulator(tilecheck, out):
    tilecheck.case(X, NEG, name="out/sound.json")
    tilecheck.case(X | {"shape": [1 << 15, 1 << 13]}, name="out/vast.json")
    tilecheck.case(*USE_AFTER_FREE, name="out/unsound.json")
    tilecheck.write("out/settings.json", {"colour": "red"})
    shutil.copy(ROOT / "corpus/faults/reshard-dram-stride.json", out / "from_elsewhere.json")
    page = report(tilecheck)
    saved, unsound = page.all("article")
    assert "wrong_value:reshard" in saved.one("h3").text
    assert "Add the --backend or --fault" in saved.text
    assert "use_after_free" in unsound.one("h3").text
    assert [card.one("summary").text for card in page.all("details.card")] == [
        "out/sound.json pass",
        "out/vast.json not run: too large for a report",
    ]
    assert "settings.json" in page.one(".remarks").text


@pytest.mark.parametrize("folder", ["out", "missing"])
def test_a_folder_with_nothing_in_it_is_bad_input(tilecheck, out, folder):
    assert tilecheck("report", folder).returncode == 2
    assert not list(tilecheck.folder.rglob("*.html"))


def test_many_findings_make_a_page_of_bounded_size(tilecheck, out):
    for number in range(1100):
        tilecheck.case(*USE_AFTER_FREE, name=f"out/{number}.json")
    page = report(tilecheck)
    assert page.one("h1").text == "1,100 findings"
    assert (len(page.all("article")), len(page.one(".index").rows())) == (100, 1000)
    links = {link["href"] for link in page.all("a")}
    assert links == {f"#{card['id']}" for card in page.all("article")}
    assert (tilecheck.folder / "page.html").stat().st_size < 3 << 20


def test_a_long_case_is_cut_around_the_step_at_fault(tilecheck, out):
    listed = X | {"out": "listed", "shape": [50_000], "data": {"values": [1] * 50_000}}
    filler = [X | {"out": f"x{number}"} for number in range(300)]
    tilecheck.case(*filler[:150], listed, *USE_AFTER_FREE, *filler[150:], name="out/long.json")
    card = report(tilecheck).one("article")
    assert '"neg"' in card.one(".at-fault").text
    assert "not the whole case" in card.text
    assert len(card.text) < 30_000


def test_its_own_page_is_replaced_whole(tilecheck, out):
    tilecheck.case(X, name="out/a.json")
    assert tilecheck("report", "out").returncode == 0
    with (out / "report.html").open() as being_read:
        tilecheck.case(*USE_AFTER_FREE, name="out/b.json")
        assert tilecheck("report", "out").returncode == 0
        assert "No findings" in being_read.read()
    assert "1 finding" in (out / "report.html").read_text()
    assert sorted(os.listdir(out)) == ["a.json", "b.json", "report.html"]


@pytest.mark.parametrize("theirs", ["own text", "empty", "edited", "link"])
def test_a_users_file_is_left_alone(tilecheck, out, theirs):
    tilecheck.case(X, name="out/a.json")
    tilecheck("report", "out", "-o", "kept.html")
    ours, page = (tilecheck.folder / "kept.html").read_text(), out / "report.html"
    if theirs == "link":
        page.symlink_to("../kept.html")
    else:
        edited = ours.replace("</h1>", "</h1>My notes")
        page.write_text({"own text": "mine", "empty": "", "edited": edited}[theirs])
    before = page.is_symlink(), page.read_text()
    tilecheck.case(X, name="out/b.json")
    done = tilecheck("report", "out")
    assert (done.returncode, "left as it is" in done.stderr) == (2, True)
    assert (page.is_symlink(), page.read_text()) == before
