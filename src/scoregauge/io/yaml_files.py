"""Reading YAML whose scalars stay text, so that a schema decides what `010` or `No` means."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from scoregauge.core.errors import InputError

MAX_NODE_COUNT = 200_000
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class TextLoader(yaml.SafeLoader):
    """Resolves only nulls and merge keys."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        character: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(path: Path) -> Any:
    """Return the document in `path` as dicts, lists, strings and None."""
    try:
        with path.open("rb") as file:
            loader = TextLoader(file)
            root = loader.get_single_node()
        if root is None:
            raise InputError(f"{path} is empty.")
        validate_nodes(root, path)
        return loader.construct_document(root)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def validate_nodes(root: yaml.Node, path: Path) -> None:
    """Reject a repeated key, and a document that its aliases would expand past the limit."""
    pending_nodes, node_count = [root], 1
    while pending_nodes:
        node = pending_nodes.pop()
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in node.value for child in pair]
            keys = set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    continue
                if key.value in keys:
                    line_number = key.start_mark.line + 1
                    raise InputError(f"{path}, line {line_number}: '{key.value}' is given twice.")
                keys.add(key.value)
        pending_nodes += children
        node_count += len(children)
        if node_count > MAX_NODE_COUNT:
            raise InputError(f"{path} has more than {MAX_NODE_COUNT:,} values, counting aliases.")
