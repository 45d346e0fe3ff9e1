"""Reading a study's config, with messages that name each mistake."""

import re
import typing
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.io.tabular import read_text, translate_read_errors
from scoregauge.io.yaml_files import validate_nodes
from scoregauge.study.config.schema import StudyConfig


class _Loader(yaml.SafeLoader):
    """Keeps keys as typed, so that `no` and `01` stay text, and reads only decimal numbers."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_boolean(self, node: yaml.ScalarNode) -> bool | str:
        """`no` and `off` may be labels. The schema converts them where it expects a boolean."""
        return {"true": True, "false": False}.get(node.value.lower(), str(node.value))

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        """Decimal only: YAML would read 010 as 8 and 1:30 as 90."""
        return int(node.value) if re.fullmatch(r"[-+]?\d+(_\d+)*", node.value) else str(node.value)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        """Refuses [0,5, 1,5], where the spacing shows that some commas are decimal ones."""
        gaps = {b.start_mark.index - a.end_mark.index > 1 for a, b in pairwise(node.value)}
        values = super().construct_sequence(node, deep)
        if node.flow_style and len(gaps) > 1 and all(isinstance(value, int) for value in values):
            raise InputError(
                f"line {node.start_mark.line + 1}: write decimals with a point, and a space after "
                "each comma."
            )
        return values


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.construct_boolean)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _find_section(annotation: Any) -> type[BaseModel] | None:
    """Return the config section that the type `annotation` contains."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_find_section, typing.get_args(annotation))), None)


def _list_valid_keys(location: tuple[int | str, ...]) -> list[str]:
    section: type[BaseModel] = StudyConfig
    is_label = False
    for key in filter(lambda key: isinstance(key, str), location):
        if not is_label:
            annotation = section.model_fields[str(key)].annotation
            section = _find_section(annotation) or section
        is_label = not is_label and typing.get_origin(annotation) is dict
    return list(section.model_fields)


def _format_location(location: tuple[int | str, ...], document: Any) -> str:
    """Return the keys of `location` that `document` has, without the implied list indices."""
    keys = []
    for key in location:
        if isinstance(document, list if isinstance(key, int) else dict):
            keys.append(str(key))
            children = dict(enumerate(document)) if isinstance(document, list) else document
            document = children.get(key)
    return ".".join(keys) or "at the top"


def _describe_errors(error: ValidationError, document: Any) -> Iterator[str]:
    for details in error.errors():
        location, value, kind = details["loc"], details["input"], details["type"]
        if kind == "extra_forbidden":
            location, key = location[:-1], location[-1]
            message = format_unknown_value_message("key", key, _list_valid_keys(location))
        elif kind == "missing":
            message = "this key is required."
        elif kind == "literal_error":
            valid_values = re.findall("'(.*?)'", details["ctx"]["expected"])
            message = format_unknown_value_message("value", value, valid_values)
        elif kind == "string_pattern_mismatch":
            message = "it names a file, so use a letter and then letters, digits, _ or -."
        elif isinstance(value, str) and re.fullmatch(r"[-+\d.,; ]+", value):
            message = (
                f"'{value}' is text, not a number. Use a decimal point, and write lists as [1, 2]."
            )
        else:
            requirement = re.sub(" or instance of .*", "", details["msg"])
            message = f"{requirement}; got {value!r:.100}."
        yield f"{_format_location(location, document)}: {message}"


def parse_config(document: Any) -> StudyConfig:
    """Return the config in `document`, or raise InputError with every mistake."""
    try:
        return StudyConfig.model_validate(document)
    except ValidationError as error:
        lines = dict.fromkeys(_describe_errors(error, document))
        details = "".join(f"\n  {line}" for line in lines)
        raise InputError(f"the config has mistakes:{details}") from None


def read_document(path: Path) -> Mapping[str, Any]:
    """Return the YAML mapping in `path`."""
    with translate_read_errors(path):
        try:
            loader = _Loader(read_text(path))
            if not isinstance(root := loader.get_single_node(), yaml.MappingNode):
                raise InputError("a config must be a YAML mapping, with `name` and `seed`.")
            validate_nodes(root, Path(path.name))
            return loader.construct_document(root)
        except InputError:
            raise
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise InputError(
                f"it is not valid YAML. Indent with spaces, and start titles with #.\n{error}"
            ) from None
