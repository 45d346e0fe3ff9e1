"""The meaning of an item table's headings.

A role is a name such as `a`, or a name and a number such as `b#2`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.io.tabular import is_number
from scoregauge.model.item_models import ITEM_MODELS

ColumnRoles = Mapping[str, str | Sequence[str]]
IGNORE = "ignore"
LOCATION_ROLES = ("b", "d", "step", "intercept", "tau")


def _build_letter_pattern(letter: str) -> str:
    return rf"{letter}|{letter}par(am(eter)?)?|(nu)?(par|param|parameter|irt){letter}"


_ROLE_PATTERNS = {
    "item": r"items?(id|name|label|no|nr|num|number|code)?",
    "other_name": r"id|name|label|(questions?|variable)(id|name|no|nr|num|number|code)?|qid|coitem",
    "model": r"(item|irt)?model",
    "categories": r"n(um)?cats?|(n|num|numberof)?categories|cats",
    "a": _build_letter_pattern("a") + r"|(item)?slopes?|(item|irt)?disc(rim(ination)?)?|dscrmn",
    "a#1": r"z1|ageneral",
    "b": _build_letter_pattern("b")
    + r"|diff|(item|irt|rasch)?(item)?difficulty|dffclt|loc|(item)?location|threshold"
    + r"|(item|rasch)?measure",
    "c": _build_letter_pattern("c") + r"|g|(pseudo)?guess(ing)?|gussng|lower(asymptote)?|asymptote",
    "u": r"u|upper(asymptote)?",
    "d": r"d",
    "D": r"scaling(constant|factor)?",
    "intercept": r"intercept",
    "testlet": r"testlet(id)?",
    "a_specific": r"aspecific",
    "testlet_variance": r"testletvar(iance)?",
}
_NUMBERED_ROLE_PATTERNS = {
    "b": r"b|cb|thresh(old)?|difficulty|extrmt|location",
    "step": r"step",
    "d": r"d",
    "tau": r"tau(cat)?|τ",
    "intercept": r"intercept",
    "ak": r"ak",
    "a": r"a|slope",
    "specific": r"as",
}
_STANDARD_ERROR = re.compile(
    r"(^|[\W_])(s\.?e\.?|std\.?\W?err(or)?|error|sd)($|[\W_\d])|^se[abcdgu]\d*$|^[abcdgu]\d*se$",
    re.I,
)
_PARAMETER_LIKE = re.compile(
    r"(alpha|beta|gamma|delta|tau|lambda|xsi|par|c|t|steps?|thresholds?|loading)s?\d*"
    r"|(cat|category)\d+|z[2-9]|logit[gcu]|logs|[abcu](est|hat|value|val)"
    r"|(slope|discrim|difficult|guess|slip|intercept|threshold|asympt|location)\w*"
    r"|\w+(slope|difficulty|discrimination|guessing|asymptote)"
)
_STATISTIC = re.compile(
    r"[nmprwz]|wt|wgt|\w*(weight|count|score|point|mark|time|second|exposure|omit|miss)s?"
    r"|(weight|max|mean|avg|pct|percent|prop|exposure|time|omit|miss|dif(?!f)|displ|info)\w*"
    r"|p(val(ue)?|plus|correct|c|adj)|\w*pval(ue)?|facility|n(obs|resp\w*|persons?|students?)"
    r"|samplesize|\w*(bis|biserial|corr|correlation)|rpb|rit|rir|pb|ptma|ptme\w*|itemtotal\w*"
    r"|\w*(infit|outfit|mnsq|msq|zstd|chisq|rmse|rmsd|rmsr)\w*|\w*fit|s?[xg]2|df|alphaif\w*"
    r"|\w*(standarderror|stderr)|version|year|date"
)
_CLASSIFICATION = re.compile(
    r"\w*(key|answer|correct|gabarito|strand|group|content|domain|topic|standard|objective|type"
    r"|form|booklet|block|module|stage|section|grade|level|testlet|passage|source|licen[cs]e"
    r"|note|comment|description|text|stem|position|order|sequence|subscale|subtest)s?"
)
_USER_ROLES = {
    **{role: role for role in ("item", "model", "a", "b", "c", "u", "D", "intercept", IGNORE)},
    **{role: role for role in ("testlet", "a_specific", "testlet_variance")},
}


def normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower().removeprefix("items."))


def _match_role(name: str) -> str | None:
    for role, pattern in _ROLE_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return role
    for role, pattern in _NUMBERED_ROLE_PATTERNS.items():
        if match := re.fullmatch(rf"(?:{pattern})(?P<number>[0-9]{{1,3}})", name):
            return f"{role}#{int(match['number'])}"
    return None


@lru_cache(maxsize=4096)
def classify_heading(heading: str) -> str | None:
    """Return the role of a heading. In "Step 1 (di1)", the symbol takes precedence."""
    if len(heading) > 60 or is_standard_error(heading):
        return None
    if match := re.fullmatch(r"([^()]*)\(([^()]*)\)", heading):
        words, symbol = map(normalize_heading, match.groups())
        if words != "logit":
            return _match_role(re.sub(r"^([a-d])[ij](?=\d*$)", r"\1", symbol)) or _match_role(words)
    return _match_role(normalize_heading(heading))


def list_shape_parameter_names() -> set[str]:
    """Return the columns that the registered models declare."""
    return {shape.name for model in ITEM_MODELS.values() for shape in model.shape_parameters}


def is_standard_error(heading: str) -> bool:
    return bool(_STANDARD_ERROR.search(heading))


def is_parameter_like(heading: str) -> bool:
    """Return whether `heading` suggests a parameter without determining which."""
    return not is_standard_error(heading) and bool(
        _PARAMETER_LIKE.fullmatch(normalize_heading(heading[:60]))
    )


def is_statistic(heading: str) -> bool:
    """Return whether `heading` names a well-known item statistic or a weight."""
    return is_standard_error(heading) or bool(_STATISTIC.fullmatch(normalize_heading(heading[:60])))


def is_classification(heading: str) -> bool:
    """Return whether `heading` names a well-known attribute that is not an item's name."""
    return bool(_CLASSIFICATION.fullmatch(normalize_heading(heading[:60])))


def parse_column_roles(column: ColumnRoles | None) -> dict[str, str]:
    """Return the role of each heading, in lower case, in the `column` argument."""
    roles: dict[str, str] = {}
    for name, headings in (column or {}).items():
        match = re.fullmatch(r"(b|d|tau|intercept|ak|step)([0-9]{1,3})", name)
        if match:
            role = f"{'b' if match[1] == 'step' else match[1]}#{int(match[2])}"
        elif name in _USER_ROLES or name in list_shape_parameter_names():
            role = name
        else:
            choices = [*_USER_ROLES, "b1", "d1", "tau1", "intercept1", "ak1"]
            raise InputError(f"`column`: {format_unknown_value_message('role', name, choices)}")
        for heading in [headings] if isinstance(headings, str) else headings:
            key = str(heading).strip().lower()
            if key in roles or (role != IGNORE and role in roles.values()):
                raise InputError(f"`column` gives '{heading}' or the role {name} more than once.")
            roles[key] = role
    return roles


def list_heading_roles(row: Sequence[str], user_roles: Mapping[str, str]) -> list[str]:
    """Return the roles, without numbers, of a row's cells; none if the row holds a number."""
    if any(
        cell and is_number(cell) and re.search(r"\d", cell) for cell in row if not _is_year(cell)
    ):
        return []
    roles = (user_roles.get(cell.lower()) or classify_heading(cell) for cell in row if cell)
    return [role.split("#")[0] for role in roles if role]


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell[:2] in ("19", "20") and cell.isdigit()


def is_header(row: Sequence[str], user_roles: Mapping[str, str]) -> bool:
    roles = set(list_heading_roles(row, user_roles))
    return not roles.isdisjoint(LOCATION_ROLES) or {"item", "a"} <= roles
