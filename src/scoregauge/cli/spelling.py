"""Respelling the Python keywords in a message as a command's flags.

`population=(mean, sd)` becomes `--population MEAN SD`, and `where={"form": "A"}` becomes
`--where form=A`. A keyword that the command does not have is left unchanged.
"""

import ast
import re
import shlex

import click

from scoregauge.cli.option import Option
from scoregauge.core.errors import KEYWORD_PATTERN


def respell_keywords(message: str, command: click.Command) -> str:
    """Replace each `keyword` or `keyword=value` in `message` by its spelling in `command`."""
    parameters = {parameter.name: parameter for parameter in command.params}
    for parameter in command.params:
        for keyword in parameter.keywords if isinstance(parameter, Option) else ():
            parameters.setdefault(keyword, parameter)
    if "items_path" in parameters:
        parameters.setdefault("test", parameters["items_path"])

    def respell_match(match: re.Match[str]) -> str:
        parameter = parameters.get(match["keyword"])
        if parameter is None:
            return match[0]
        if not isinstance(parameter, Option):
            return parameter.human_readable_name
        if parameter.is_flag or not match["value"]:
            return parameter.flag
        return " ".join(
            f"{parameter.flag} {value}" for value in _format_occurrences(parameter, match["value"])
        )

    return KEYWORD_PATTERN.sub(respell_match, message)


def _format_occurrences(option: Option, source: str) -> list[str]:
    """Return the arguments of each occurrence of `option` that the Python `source` stands for."""
    try:
        node = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        return [source]
    if isinstance(node, ast.Constant) and node.value is Ellipsis:
        return [option.metavar or "..."]
    if isinstance(node, ast.Dict):
        entries = [
            (_list_tokens(key)[0], _list_tokens(value))
            for key, value in zip(node.keys, node.values, strict=True)
            if key is not None
        ]
        if option.nargs > 1:
            return [shlex.join([name, *values]) for name, values in entries]
        return [shlex.quote(f"{name}={value}") for name, values in entries for value in values]
    tokens = _list_tokens(node)
    if option.nargs == 1 and not option.multiple:
        return [shlex.quote(",".join(tokens))]
    starts = range(0, len(tokens), option.nargs)
    return [shlex.join(tokens[start : start + option.nargs]) for start in starts]


def _list_tokens(node: ast.expr) -> list[str]:
    """Flatten a literal into command-line tokens. A bare name is a placeholder, in upper case."""
    if isinstance(node, ast.Tuple | ast.List):
        return [token for element in node.elts for token in _list_tokens(element)]
    if isinstance(node, ast.Name):
        return [node.id.upper()]
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [node.value]
    return [ast.unparse(node)]
