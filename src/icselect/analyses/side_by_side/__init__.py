"""Several models' coefficients in one table, as journals print them."""

from icselect.analyses.analysis import Analysis, Topic
from icselect.output.details import Details

KEY = "side_by_side"
SHOWS = ("se", "interval", "ratio")

ANALYSIS = Analysis(Topic.CONSEQUENCES, {KEY: Details}, command=f"{__name__}.command:COMMAND")
