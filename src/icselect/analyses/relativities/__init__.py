"""A multiplicative model as a rating table."""

from icselect.analyses.analysis import Analysis, Topic
from icselect.output.details import Details

ANALYSIS = Analysis(Topic.RATING, {"relativities": Details}, command=f"{__name__}.command:COMMAND")
