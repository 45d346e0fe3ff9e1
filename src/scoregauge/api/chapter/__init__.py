"""The analyses behind `report`, which apply the other public functions to each form."""
