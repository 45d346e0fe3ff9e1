"""The base of results that are a set of named tables."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, repr=False)
class ResultTables:
    """Each table is also an attribute. `notes` holds caveats that apply to the tables."""

    tables: dict[str, pd.DataFrame]
    notes: list[str]

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"There is no table '{name}'. There are: {', '.join(tables)}.")
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        first_table = next(iter(self.tables.values())).iloc[:, :7].round(4).to_string(index=False)
        return "\n".join([first_table, *self.notes, f"Tables: {', '.join(self.tables)}"])
