"""The catalogue as a table."""

from icselect.families import builtin
from icselect.families.family import Setting
from icselect.output.section import Table


def family_table(outcome: str) -> Table:
    plain, catalogue = Setting(), builtin.catalogue(outcome)
    families = [catalogue.lookup(name, plain) for name in catalogue.listed]
    defaults = catalogue.defaults(plain)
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
