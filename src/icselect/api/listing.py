"""The catalogue as a table."""

from icselect.families import catalogue
from icselect.families.family import Setting
from icselect.output.section import Table


def family_table(outcome: str) -> Table:
    plain = Setting()
    families = [catalogue.lookup(outcome, name, plain) for name in catalogue.listed(outcome)]
    defaults = catalogue.default_names(outcome, plain)
    return Table(
        {
            "name": [family.name for family in families],
            "default": [family.name in defaults for family in families],
            "parameters": [
                " ".join(parameter.name for parameter in family.parameters) for family in families
            ],
            "description": [family.description for family in families],
        },
        optional=("description",),
    )
