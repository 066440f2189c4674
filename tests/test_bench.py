"""The command line, on sheets as people save them."""

import io
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discovery_lab.bench import cli
from discovery_lab.bench.numerals import readings
from discovery_lab.bench.project import Project
from discovery_lab.simulation import Lab

LAB = Lab("reaction", 4)
TABLE = LAB.candidates.replace({"THF": "éther"}).assign(price=[1.5, 2.25, 1200.5] * 72)
DONE = TABLE.assign(
    **{"yield": LAB.truth.round(1), "date": ["2027-01-04", "2027-01-15"] * 108}
).iloc[3::17]
INIT = ["--response", "yield", "--goal", "max"]


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    """Run a command; give what it printed, and any error, on one line."""
    monkeypatch.chdir(tmp_path)

    def lab(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["discovery-lab", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        printed = "".join(capsys.readouterr())
        assert bool(stop.value.code) == fails, f"{printed}{stop.value.code}"
        lab.lines = printed.splitlines()
        return " ".join(f"{printed} {stop.value.code or ''}".split())

    return lab


@pytest.fixture
def project(lab):
    TABLE.to_csv("table.csv", index=False)
    lab("init", "p", "table.csv", *INIT, "--target", 99, "--cost", "price", "--budget", 9000)
    DONE.to_csv("p/results/first.csv", index=False)
    return Path("p")


def belief(folder):
    project = Project(folder)
    results = project.read_results()
    return project.planner.predict(results).round(6).to_numpy().tolist(), project.planner.status(
        results
    ).spent


def workbook(table, percent=False):
    book = openpyxl.Workbook()
    for row in [["Plate one"], [], list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    for cell in book.active["E"][3:] if percent else []:
        cell.value, cell.number_format = cell.value / 100, "0.0%"
    book.create_sheet("Notes").append(["nothing here"])
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def csv(table, encoding="utf-8", **options):
    return table.to_csv(index=False, lineterminator="\r\n", **options).encode(encoding)


SAVED = {
    "german.csv": csv(
        DONE.assign(date=pd.to_datetime(DONE.date)),
        "cp1252",
        sep=";",
        decimal=",",
        date_format="%d.%m.%Y",
    ),
    "american.csv": csv(
        DONE.assign(date=pd.to_datetime(DONE.date)), "utf-8-sig", date_format="%m/%d/%y"
    ),
    "unicode.TSV": csv(
        DONE.assign(date=pd.to_datetime(DONE.date)), "utf-16", sep="\t", date_format="%d %b %Y"
    ),
    "titled.csv": b"Plate one; yield\r\n\r\n" + csv(DONE).replace(b"\r\n", b"\r\n,,,,,\r\n\r\n"),
    "sloppy.csv": csv(
        DONE.rename(columns=lambda c: f" {c.upper()} ").map(lambda v: f" {str(v).lower()}")
    ),
    "signs.csv": csv(
        DONE.assign(
            **{
                "yield": DONE["yield"].map("{} %".format),
                "price": DONE.price.map("${:,.2f}".format),
            }
        )
    ),
    "sorted.csv": csv(DONE.sort_values("yield").assign(note='a, "b"').iloc[:, ::-1]),
    "book.xlsx": workbook(DONE.assign(date=pd.to_datetime(DONE.date))),
    "percent.xlsx": workbook(DONE, percent=True),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_sheet_as_people_save_it_gives_the_same_belief(project, name):
    clean = belief(project)
    (project / "results/first.csv").unlink()
    (project / "results" / name).write_bytes(SAVED[name])
    (project / "results" / f"~${name}").write_bytes(b"\0lock")
    assert belief(project) == clean


@given(st.integers(-(10**9), 10**9).map(lambda cents: cents / 100))
def test_numerals_in_either_convention(value):
    english = f"{value:,.2f}"
    for text in (english, english.translate({44: ".", 46: ","}) + " €", english.replace(",", " ")):
        assert list(readings(text).values()) == [value]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("XPhso;DMF;40;5", "'XPhos'"),
        ("XPhos;DMF;40;1.234", "could be 1.234 or 1234"),
        ("XPhos;DMF;40;<5", "not a number"),
        ("XPhos;DMF;40;85;5", "more cells"),
        (";DMF;40;5", "empty"),
    ],
)
def test_a_bad_row_is_named_by_file_and_row(lab, project, row, cause):
    (project / "results/x.csv").write_text(
        f"Title\nligand;solvent;temperature;yield\n\n{row}\n", "utf-8"
    )
    message = lab("next", project, fails=True)
    assert "results/x.csv, row 4" in message
    assert cause in message
    assert len(list((project / "results").iterdir())) == 2


def test_a_campaign_with_a_failure_a_slip_a_pin_and_a_reordered_list(lab):
    LAB.candidates.to_csv("table.csv", index=False)
    lab("init", "p", "table.csv", *INIT, "--target", LAB.target)
    truth = LAB.candidates.assign(true=LAB.truth.round(1))

    def run_plate(*options):
        before = {
            path: path.read_bytes() for path in Path("p").rglob("*.*") if path.name != ".lock"
        }
        lab("next", "p", "--count", 6, *options)
        assert all(path.read_bytes() == content for path, content in before.items())
        path = max(Path("p/results").iterdir())
        sheet = pd.read_csv(path)
        sheet["yield"] = sheet.merge(truth, how="left")["true"].astype(object)
        sheet.to_csv(path, index=False)
        return path, sheet

    path, sheet = run_plate()
    assert max(len(line) for line in lab.lines if "|" in line) <= 80
    sheet.assign(**{"yield": ["Failed", *sheet["yield"][1:]]}).to_csv(path, index=False)
    path, sheet = run_plate("--pin", "ligand=dppf")
    assert set(sheet.ligand) == {"dppf"}
    sheet.assign(**{"yield": [850, *sheet["yield"][1:]]}).to_csv(path, index=False)
    assert "Suspicious reading: results/round-002.csv, row 2: 850" in lab("status", "p")
    sheet.to_csv(path, index=False)
    assert "Suspicious" not in lab("status", "p")

    lab("rank", "p")
    mine = pd.read_csv("p/ranked-001.csv").iloc[::-1]
    mine.to_csv("mine.csv", index=False)
    _, sheet = run_plate("--from", "mine.csv")
    assert sheet.iloc[:, :3].to_numpy().tolist() == mine.iloc[:6, :3].to_numpy().tolist()
    for _ in range(12):
        if (status := json.loads(lab("status", "p", "--json")))["decision"] != "continue":
            break
        path, _ = run_plate()
    assert status["decision"] == "commit"
    assert pd.DataFrame([status["best"]]).merge(truth)["true"].item() >= LAB.target
    assert "No plate was written" in lab("next", "p")
    assert max(Path("p/results").iterdir()) == path
    assert "Wrote" in lab("next", "p", "--anyway")


def test_a_sheet_saved_twice_counts_once(lab, project):
    clean = belief(project)
    (project / "results/backup.xlsx").write_bytes(SAVED["book.xlsx"])
    assert belief(project) == clean
    assert "results/backup.xlsx is a copy of results/first.csv" in lab("status", project)
    (project / "results/backup.xlsx").write_bytes(
        workbook(DONE.replace({"yield": {DONE["yield"].iloc[0]: 1}}))
    )
    assert "results/first.csv and results/backup.xlsx" in lab("status", project, fails=True)


def test_a_plate_filled_in_as_xlsx_supersedes_its_blank_csv(lab, project):
    lab("next", project)
    spent = belief(project)[1]
    pd.read_csv(project / "results/round-001.csv").assign(**{"yield": 50}).to_excel(
        project / "results/round-001.xlsx", index=False
    )
    status = json.loads(lab("status", project, "--json"))
    assert (status["spent"], status["pending"]) == (spent, 0)


def test_init_says_how_it_read_each_column(lab):
    extra = {
        "new_index": range(216),
        "Well": "A1",
        "pressure": 1,
        "notes": [""] * 215 + ["odd"],
        "n": range(1, 217),
    }
    TABLE.assign(**extra, **{"Yield": DONE["yield"]}).to_csv("table.csv", index=False)
    printed = lab("init", "p", "table.csv", *INIT)
    assert printed.count("not a factor") == 6
    assert "216 candidates and 13 results" in printed
    assert Project(Path("p")).factors == {
        "ligand": "category",
        "solvent": "category",
        "temperature": "number",
    }
    assert "in use" in lab("init", "p", "table.csv", *INIT, fails=True)
    assert "'Yield'" in lab(
        "init", "q", "table.csv", "--response", "yeild", "--goal", "max", fails=True
    )
    huge = [word for name in "abcdefghij" for word in ("--factor", f"{name}=1,2,3,4,5,6")]
    assert "over the limit" in lab("init", "q", *huge, *INIT, fails=True)
    assert not Path("q").exists()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_users_text_stays_text_and_matches_again(lab, suffix):
    lab(
        "init",
        "p",
        "--factor",
        "=x==1+1,-OH,<b>,@a|$b^$,β",
        "--factor",
        "t=-5,5",
        *INIT,
        fails=True,
    )
    levels = ["=1+1", "-OH", "<b>", "@a|$b^$", "β", "None"]
    pd.DataFrame({"+group": levels, "t": [-5, 5] * 3}).to_csv("table.csv", index=False)
    lab("init", "p", "table.csv", *INIT)
    with Path("p/project.toml").open("a", encoding="utf-8") as settings:
        settings.write(f'sheet_format = "{suffix}"\n')
    lab("next", "p", "--count", 6)
    path = Path(f"p/results/round-001.{suffix}")
    if suffix == "csv":
        sheet = pd.read_csv(path, keep_default_na=False)
        assert not any(text[0] in "=+-@" for text in [*sheet, *sheet.iloc[:, 0]])
        sheet.assign(**{"yield": range(6)}).to_csv(path, index=False)
    else:
        book = openpyxl.load_workbook(path)
        assert {cell.data_type for cell in book.active["A"]} == {"s"}
        for value, cell in enumerate(book.active["C"][1:]):
            cell.value = value
        book.save(path)
    assert sorted(Project(Path("p")).read_results()["+group"]) == sorted(levels)
    lab("report", "p")
    findings = Path("p/findings.md").read_text(encoding="utf-8")
    assert "&lt;b>" in findings
    assert "<b>" not in findings


def test_levels_that_excel_rewrites_find_their_candidates(lab):
    lab("init", "p", "--factor", "lot=1-2,007,1E3,TRUE,a", *INIT)
    Path("p/results/a.csv").write_text(
        "lot,yield\n02-Jan,1\n7,2\n1.00E+03,9\nWAHR,4\n", encoding="utf-8"
    )
    status = json.loads(lab("status", "p", "--json"))
    assert (status["best"], status["spent"]) == ({"lot": "1E3"}, 4)
    assert "apart" in lab("init", "q", "--factor", "lot=007,7,a", *INIT, fails=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("confidance = 0.9", "'confidence'"),
        ("confidence = 95", "less than 1"),
        ("seed = one", "quotes"),
        ('columns.bach = "x"', "'batch'"),
        ('reference = "hplc"', "not among"),
    ],
)
def test_a_bad_setting_is_named(lab, project, line, cause):
    with (project / "project.toml").open("a", encoding="utf-8") as settings:
        settings.write(line)
    assert cause in lab("status", project, fails=True)


def test_a_version_1_project_opens_whole():
    project = Project(Path(__file__).parent / "project_v1")
    status = project.planner.status(project.read_results())
    assert (status.spent, status.pending, project.settings.confidence) == (1346, 1, 0.9)


def test_an_interrupted_next_leaves_no_sheet(lab, project, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    assert "No space" in lab("next", project, fails=True)
    assert [path.name for path in (project / "results").iterdir()] == ["first.csv"]


def test_simultaneous_runs_neither_collide_nor_overspend(lab):
    lab("init", "p", "--factor", "x=α,b,c,d,e,f,g,h", *INIT, "--budget", 7)  # noqa: RUF001
    command = [sys.executable, "-m", "discovery_lab", "next", "p", "--count", "3"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONIOENCODING", "cp1252")
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    rows = pd.concat(map(pd.read_csv, Path("p/results").iterdir()))
    assert len(rows) == rows.x.nunique() == 7


def test_help_and_init_do_not_import_torch(tmp_path):
    for words in (["--help"], ["init", "p", "--factor", "x=1,2", *INIT]):
        command = [sys.executable, "-X", "importtime", "-m", "discovery_lab", *words]
        imports = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr
        assert b"typer" in imports
        assert b"torch" not in imports


def test_demo_leaves_a_project_and_a_full_report(lab):
    assert "Decision: commit" in lab("demo", "d")
    assert (
        Path("d/findings.md").read_text(encoding="utf-8").count("](figures/")
        == len(list(Path("d/figures").iterdir()))
        == 5
    )


def test_backtest_and_studies_write_their_pages(lab, monkeypatch):
    TABLE.assign(**{"yield": LAB.truth}).to_csv("table.csv", index=False)
    assert "2 of 216" in lab(
        "backtest", "table.csv", *INIT, "--cost", "price", "--seeds", 2, "--count", 8, "--jobs", 1
    )
    lab("study", "regret1d", "--trials", 5, "--steps", 5, "--out", "backtest")
    lab("study", "cartpole", "--seeds", 1, "--iterations", 2, "--jobs", 1, "--out", "backtest")
    lab("study", "derivatives", "--designs", 1, "--jobs", 1, "--out", "backtest")
    assert (
        len(list(Path("backtest").glob("*.png"))) == len(list(Path("backtest").glob("*.md"))) == 4
    )
    lab("study", "regret1d", "--trials", 0, fails=True)
    assert len(lab.lines) <= 1
    monkeypatch.setattr("discovery_lab.studies.commands.find_spec", lambda _: None)
    assert "pip install gymnasium cmaes" in lab("study", "cartpole", fails=True)


def test_a_stray_spelling_in_the_table_is_the_same_level_but_co_and_co_are_two(lab):
    table = TABLE.replace({"DMF": "CO", "toluene": "Co"})
    table.loc[0, "ligand"], table.loc[6, "solvent"] = "xphos", "e\u0301ther"
    table.to_csv("table.csv", index=False)
    lab("init", "p", "table.csv", *INIT)
    assert pd.read_csv("p/candidates.csv")[["ligand", "solvent"]].nunique().tolist() == [9, 4]


def test_screens_show_in_the_report_and_untyped_runs_are_pointed_out(lab, project):
    with (project / "project.toml").open("a", encoding="utf-8") as settings:
        settings.write("types.screen = 1\ntypes.full = 20\n")
    assert "13 runs have no type" in lab("status", project)
    DONE.assign(type="screen").to_csv(project / "results/first.csv", index=False)
    assert "needs a full run" in lab("report", project)
    assert f"screen: {DONE['yield'].max():g}" in (project / "findings.md").read_text("utf-8")


def test_a_first_plate_shows_no_made_up_predictions(lab):
    lab("init", "p", "--factor", "x=1,2,3", *INIT, "--target", 9)
    lab("next", "p")
    assert pd.read_csv("p/results/round-001.csv")[["mean", "probability"]].isna().all(axis=None)
