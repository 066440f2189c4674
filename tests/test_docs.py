import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from discovery_lab.bench.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    ("page", "printed"), [("api.md", "commit {'ligand': 'SPhos'"), ("studies.md", "dd")]
)
def test_python_examples_run(page, printed, capsys):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert printed in capsys.readouterr().out


def test_the_guides_commands_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    commands = re.findall(r"^discovery-lab (\w+ work\b.*)", guide, re.MULTILINE)
    assert [CliRunner().invoke(app, shlex.split(c)).exit_code for c in commands] == [0] * 7
    assert len(list(Path("work/results").iterdir())) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
