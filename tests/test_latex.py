import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from scoregauge.reporting.latex import format_latex_table


def compile_latex(source, directory):
    """Compile `source` on an article page, and return the log's errors and overflows."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is absent")
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (directory / "page.tex").write_text(preamble + source + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "page.tex"]
    log = subprocess.run(command, cwd=directory, capture_output=True).stdout.decode("latin-1")
    assert "Output written" in log
    return re.findall(r"^(?:!|Overfull|.*Float too large).*", log, flags=re.M)


def build_large_table():
    values = np.random.default_rng(0).normal(0, 1000, (130, 14))
    table = pd.DataFrame(values).add_prefix("squared_correlation_")
    table.insert(0, "condition", [f"row{index}" for index in range(130)])
    return table


def test_large_table_is_split_without_losing_a_cell():
    table = build_large_table()
    source = format_latex_table(table, "A caption.")
    assert source.count(r"\caption") == 1
    assert source.count("(continued)") == source.count(r"\begin{table}") - 1 > 3
    assert all(f"{abs(value):.3f}" in source for value in table.iloc[:, 1:].to_numpy().ravel())


def test_large_tables_and_special_characters_fit_an_article_page(tmp_path):
    texts = ["[a] *b* $\\input{x} & 5% #_^~ <|>", "W" * 150, "θ ≥ −1, λ² " * 30, "é", None]
    sources = [
        format_latex_table(build_large_table(), "A long caption. " * 20, "A long note. " * 30),
        format_latex_table(pd.DataFrame({text or "": texts for text in texts}), texts[0], texts[1]),
        format_latex_table(build_large_table().head(0), "No rows."),
    ]
    assert compile_latex("".join(sources), tmp_path) == []
