"""The report's figures agree with what the other commands say."""

import json
import math
import re
import shutil

import numpy as np
import pytest

from conftest import ROOT
from report_page import report
from scripting import NEG, X


def sharded(memory_layout, shard_shape, grid, buffer_type="l1"):
    memory = {"memory_layout": memory_layout, "shard_shape": shard_shape, "grid": [grid]}
    return {"memory": memory | {"buffer_type": buffer_type}}


def report_on_fault(tilecheck, fault):
    (tilecheck.folder / "out").mkdir()
    shutil.copy(ROOT / f"corpus/faults/{fault}.json", tilecheck.folder / "out")
    return report(tilecheck)


def map_with(tilecheck, tensor, wrong_runs):
    """The map of a real record, with another case and other wrong elements put into it."""
    options = "--seed=1", "--op=reshard", "--cases=300", "--fault=reshard-dram-stride"
    tilecheck("check", *options, "--out=out")
    (path,) = tilecheck.folder.glob("out/.campaign/*.json")
    record = json.loads(path.read_text())
    case = {"version": 1, "steps": [X | tensor, NEG]}
    record["findings"][0].pop("first_seen")
    record["findings"][0] |= {"case": case, "buffer": "y", "step": 1, "wrong": wrong_runs}
    path.write_text(json.dumps(record))
    return report(tilecheck).all(".wrong-map")


def in_elements(figure, stored_shape):
    """Functions from the picture's y and x to rows and columns of the stored matrix."""
    frame = figure.one("rect.padding")

    def scale(origin, length, extent):
        return lambda at: round((float(at) - float(frame[origin])) / float(frame[length]) * extent)

    return scale("y", "height", stored_shape[0]), scale("x", "width", stored_shape[1])


def painted(figure, padded_shape):
    """What the picture shows at each element, with the padding."""
    states = np.empty((math.prod(padded_shape[:-1]), math.prod(padded_shape[-1:])), dtype=object)
    row, col = in_elements(figure, states.shape)
    for rect in figure.all("rect"):
        x, y, width, height = (float(rect[key]) for key in ("x", "y", "width", "height"))
        states[row(y) : row(y + height), col(x) : col(x + width)] = rect["class"]
    return states.reshape(padded_shape)


def states_of(wrong, padded_shape):
    states = np.full(padded_shape, "padding", dtype=object)
    states[tuple(map(slice, wrong.shape))] = np.where(wrong, "wrong", "right")
    return states


@pytest.mark.parametrize(
    "fault", ["reshard-dram-stride", "slice-row-stride", "pad-front-from-wrong-dim"]
)
def test_the_map_marks_the_elements_that_a_fault_changes(tilecheck, fault):
    figure = report_on_fault(tilecheck, fault).one(".wrong-map")
    name, case = figure.one("b").text, f"out/{fault}.json"
    tilecheck("replay", case, "--dump=right")
    tilecheck("replay", case, "--dump=wrong", "--fault", fault)
    right, seen = (np.load(tilecheck.folder / it / f"{name}.npy") for it in ("right", "wrong"))
    padded_shape = tilecheck.json("explain", case)[1]["tensors"][name]["padded_shape"]
    assert (right != seen).any()
    assert (painted(figure, padded_shape) == states_of(right != seen, padded_shape)).all()


def test_a_shrunk_finding_also_has_the_map_of_its_first_case(tilecheck):
    options = "--seed=1", "--op=reshard", "--cases=300", "--fault=reshard-dram-stride"
    _, unshrunk = tilecheck.json("check", *options, "--shrink-time=0")
    tilecheck("check", *options, "--out=shard")
    tilecheck("merge", "shard", "--out=out")
    counts = re.search(r"\d+ of \d+", unshrunk["findings"][0]["message"])[0]
    shrunk, first = report(tilecheck).all("article")[0].all(".wrong-map")
    assert "1 of 2 elements wrong" in shrunk.text
    assert f"{counts} elements wrong" in first.text.replace(",", "")


def test_the_map_lays_elements_over_tiles_and_shards(tilecheck):
    tensor = {"shape": [2, 20, 100], "layout": "tile"}
    tensor |= sharded("width_sharded", [64, 64], [0, 0, 1, 0])
    (figure,) = map_with(tilecheck, tensor, [70, 3, 1999, 1, 2064, 36, 3999, 1])
    wrong = np.zeros(4000, bool)
    wrong[[70, 71, 72, 1999, *range(2064, 2100), 3999]] = True
    expected = states_of(wrong.reshape(2, 20, 100), (2, 32, 128))
    assert (painted(figure, (2, 32, 128)) == expected).all()
    assert "41 of 4,000 elements wrong, in 1 of 2 shards: core (1, 0)" in figure.text

    row, col = in_elements(figure, (64, 128))
    for kind, rows, cols in (("tile", [32], [32, 64, 96]), ("shard", [], [64])):
        inner = figure.one(f"path.{kind}-border")["d"].partition("Z")[2]
        assert [row(y) for y in re.findall(r"([\d.]+)H", inner)] == rows
        assert [col(x) for x in re.findall(r"M([\d.]+) [\d.]+V", inner)] == cols


def test_one_wrong_element_shows_in_a_huge_tensor(tilecheck):
    side = 1 << 14
    (figure,) = map_with(tilecheck, {"shape": [side, side]}, [9000 * side + 300, 1])
    row, col = in_elements(figure, (side, side))
    cell = figure.one("rect.partly")
    assert (row(cell["y"]), col(cell["x"])) == (9000 // 256 * 256, 256)
    assert (tilecheck.folder / "page.html").stat().st_size < 100_000


def test_elements_beyond_the_record_are_not_called_right(tilecheck):
    every_other = [number for run in range(2048) for number in (2 * run, 1)]
    (figure,) = map_with(tilecheck, {"shape": [64, 128]}, every_other)
    expected = ["wrong", "right"] * 2047 + ["wrong"] + ["unknown"] * 4097
    assert painted(figure, (64, 128)).ravel().tolist() == expected
    assert "At least 2,048" in figure.text


def test_wrong_elements_outside_the_tensor_give_no_map(tilecheck):
    assert map_with(tilecheck, {"shape": [2, 3]}, [5, 2]) == []


@pytest.mark.parametrize(
    "tensor",
    [
        {"shape": [2, 75]} | sharded("width_sharded", [2, 25], [0, 0, 2, 0]),
        {"shape": [7, 9]} | sharded("height_sharded", [3, 9], [1, 1, 2, 2]),
        {"shape": [7, 9]} | sharded("height_sharded", [3, 9], [0, 0, 2, 0], "dram"),
        {"shape": [3, 20, 70], "layout": "tile"} | sharded("block_sharded", [64, 64], [0, 0, 1, 1]),
        {"shape": [100, 5], "memory": {"buffer_type": "l1"}},
    ],
)
def test_the_memory_figure_agrees_with_explain(tilecheck, tensor):
    (tilecheck.folder / "out").mkdir()
    case = tilecheck.case(X | tensor, name="out/case.json")
    sizes = tilecheck.json("explain", case)[1]["tensors"]["x"]
    causes = re.findall(r"^    (\w[a-z ]*?) +\+?([\d,]+) ", tilecheck("explain", case).stdout, re.M)
    explained = {cause: int(count.replace(",", "")) for cause, count in causes}

    figure = report(tilecheck).one(".memory")
    banks = [
        {
            use: int(count.replace(",", ""))
            for use, count in re.findall(r" ([a-z ]+) (\d[\d,]*)", it)
        }
        for it in (title.text.partition(":")[2] for title in figure.all("title"))
    ]
    assert {sum(bank.values()) for bank in banks} == {sizes["reserved_bytes_per_bank"]}
    assert sum(bank["payload"] for bank in banks) == explained["values"]
    assert sum(bank.get("tile padding", 0) for bank in banks) == explained.get("tile padding", 0)
    of_addresses = len(banks) * (sizes["reserved_bytes_per_bank"] - sizes["bytes_per_bank"])
    alignment = sum(bank.get("alignment", 0) for bank in banks)
    assert alignment == explained.get("page alignment", 0) + of_addresses
    cores = re.findall(r"\(\d, \d\)", tilecheck("explain", case).stdout)
    if cores and tensor["memory"]["buffer_type"] == "l1":
        assert [title.text.partition(":")[0] for title in figure.all("title")] == [
            f"core {core}" for core in cores
        ]


@pytest.mark.parametrize("fault", ["lost-loop-war", "wait-deleted-with-instruction"])
def test_the_timeline_shows_the_race(tilecheck, fault):
    options = "--seed=1", "--property=loops", "--cases=300", "--fault", fault
    _, checked = tilecheck.json("check", *options, "--out=out")
    cards = report(tilecheck).all("article")
    races = [card for card in cards if card.one("h3").text.split()[1].startswith("race")]
    assert len(races) == [finding["kind"] for finding in checked["findings"]].count("race") > 0
    for card in races:
        file = card.one(".command").text.split()[2]
        (finding,) = tilecheck.json("replay", file, "--fault", fault)[1]["findings"]
        marked = re.findall(r"^  (\S.*?) *\| *#+ *\| (.*)", finding["message"], re.M)
        figure = card.one(".timeline")
        rows = {tag: (stream, name) for tag, stream, name, *_ in figure.one("table").rows()}
        assert sorted([rows["A"], rows["B"]]) == sorted(marked)
        assert finding["message"].startswith(rows["B"][1])

        lanes = {label["y"]: label.text for label in figure.all("text.lane")}
        bars = {bar.one("text").text: bar for bar in figure.all("g.racing")}
        assert {
            tag: (lanes[bar.one("text")["y"]], bar.one("title").text) for tag, bar in bars.items()
        } == {"A": rows["A"], "B": rows["B"]}
        assert figure.one("circle.missing-wait")["cx"] == bars["B"].one("rect")["x"]
        assert "modelled, not measured" in figure.text
