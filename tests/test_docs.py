import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from scoregauge.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def list_examples(page):
    return re.findall(r"^```(python|sh|yaml)\n(.*?)^```", page.read_text(), flags=re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if list_examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in list_examples(page):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("study.yaml").write_text(code)
        else:
            for program, *argv in map(shlex.split, code.splitlines()):
                assert program == "scoregauge"
                if argv[0] == "study":
                    subprocess.run([sys.executable, "-m", program, *argv], check=True)
                else:
                    assert main(argv) == 0
    assert list(tmp_path.rglob("report.html"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_calls_the_readmes_test_command():
    [command] = re.findall(r"^python3 .* pytest$", (ROOT / "README.md").read_text(), flags=re.M)
    assert command in (ROOT / ".ci/run").read_text().splitlines()
