"""Write reference.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import scoregauge as sg

REFERENCE_PATH = Path(__file__).with_name("reference.md")
_SECTION_PATTERN = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)
_LIST_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises", "Warns")
_INTRODUCTION = """\
# Python reference

Generated from the docstrings by `python docs/generate_reference.py`. The examples assume
`import scoregauge as sg`, `import numpy as np` and `import pandas as pd`."""


def parse_docstring(member: Any) -> dict[str, str]:
    """Return the numpy-style sections by title. The summary's title is ""."""
    summary, *parts = _SECTION_PATTERN.split(inspect.getdoc(member) or "")
    sections = {"": summary, **dict(zip(parts[::2], parts[1::2], strict=True))}
    return {title: text.strip("\n") for title, text in sections.items()}


def parse_entries(section: str) -> Iterator[tuple[str, str, str]]:
    """Yield the name, type and description of each entry of a list section."""
    for entry in re.split(r"\n+(?=\S)", section):
        heading, _, description = entry.partition("\n")
        name, _, type_name = heading.partition(" : ")
        yield name.strip(), type_name.strip(), " ".join(description.split())


def list_documented_members() -> dict[str, Any]:
    """Return the public names, each followed by its methods that have an example."""
    members = {}
    for name in sorted(sg.PUBLIC_NAMES, key=lambda name: (name.lower(), name)):
        member = members[name] = getattr(sg, name)
        if not inspect.isclass(member):
            continue
        for method_name, method in inspect.getmembers(member, inspect.isroutine):
            is_public = not method_name.startswith("_")
            is_own = (getattr(method, "__module__", None) or "").startswith("scoregauge")
            is_shared = is_own and getattr(method, "func", method).__qualname__.startswith(
                "Result."
            )
            if is_public and is_own and not is_shared and ">>>" in (method.__doc__ or ""):
                members[f"{name}.{method_name}"] = method
    for method_name in ("plot", "save", "load"):
        members[f"result.{method_name}"] = getattr(sg.Accuracy, method_name)
    return members


def format_signature(name: str, member: Any) -> str:
    """Return the call without annotations, which the parameter list gives in words."""
    signature = inspect.signature(member)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    return textwrap.fill(call, 96, subsequent_indent="    ")


def format_entry(name: str, type_name: str, description: str) -> str:
    type_text = f" ({type_name})" if type_name else ""
    return f"- `{name}`{type_text}{': ' if description else ''}{description}"


def format_member(name: str, member: Any) -> str:
    sections = parse_docstring(member)
    blocks = [f"{'###' if '.' in name and not name.startswith('result.') else '##'} `{name}`"]
    if not inspect.isclass(member) or "Parameters" in sections:
        blocks.append(f"```text\n{format_signature(name, member)}\n```")
    for title, text in sections.items():
        if title == "Examples":
            blocks.append(f"```pycon\n{text}\n```")
        elif title in _LIST_SECTIONS:
            entries = (format_entry(*entry) for entry in parse_entries(text))
            blocks += [f"**{title}**", "\n".join(entries)]
        else:
            blocks += [f"**{title}**", text] if title else [text]
    if plots := getattr(member, "plots", None):
        entries = (format_entry(kind, "", plot.caption) for kind, plot in plots.items())
        blocks += ["**Plots**", "\n".join(entries)]
    return "\n\n".join(blocks)


def format_reference() -> str:
    members = list_documented_members()
    index = ["| Name | Summary |", "|---|---|"]
    for name, member in members.items():
        if name in sg.PUBLIC_NAMES or name.startswith("result."):
            summary = (inspect.getdoc(member) or "").partition("\n")[0].replace("|", r"\|")
            index.append(f"| `{name}` | {summary} |")
    entries = (format_member(name, member) for name, member in members.items())
    return "\n\n".join([_INTRODUCTION, "\n".join(index), *entries]) + "\n"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(format_reference(), encoding="utf-8")
