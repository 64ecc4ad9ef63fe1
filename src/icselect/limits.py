"""The stated limits. Each lies well above real use, and is checked before anything of that size is made."""

from dataclasses import dataclass

from icselect.errors import InputError


@dataclass(frozen=True)
class Limit:
    """The most of something that icselect will take on."""

    most: int
    of: str
    remedy: str = ""  # where it is the same for every caller

    def check(self, size: float, remedy: str = "") -> None:
        """Refuse a size past the limit."""
        if size > self.most:
            asked = f"{size:,.0f}" if size < 10**18 else "more than 10^18"
            refusal = f"Too many {self.of}: {asked}, and the limit is {self.most:,}."
            raise InputError(f"{refusal} {remedy or self.remedy}".strip())


DESIGN_CELLS = Limit(1_000_000_000, "cells in the design (rows times numeric columns)")
COEFFICIENTS = Limit(5_000, "coefficients in one model")
FACTOR_LEVELS = Limit(4_000, "levels in one factor")
GROUPS = Limit(10_000_000, "groups in one random effect")
EFFECTS = Limit(20, "random effects for each group of one factor")
CROSSED_EFFECTS = Limit(
    6_000,
    "random effects that are linked to each other, outside the factor that has the most",
    "Group the levels of the smaller factors, or leave out their slopes.",
)
CATEGORIES = Limit(50, "categories in a response", "Group them, or for numbers use `counts` or `continuous`.")
NESTING = Limit(60, "levels of brackets and operators in one formula")
SEQUENCE = Limit(1_000_000, "values in a sequence that a formula makes")
MODELS = Limit(500_000, "models in one comparison")
SEGMENTS = Limit(10_000, "segments", "Group the values of `by` into fewer segments.")
SIMULATIONS = Limit(1_000_000, "simulations or resamples")
SIMULATED_VALUES = Limit(500_000_000, "simulated values (observations times simulations)")
REFITTED_ROWS = Limit(10_000_000_000, "rows to fit again (rows times resamples or folds)")
SAMPLE_SIZE = Limit(10_000_000, "observations in one simulated sample")
UNPACKED_BYTES = Limit(1_000_000_000, "bytes in a workbook or compressed file once unpacked")
SHEET_CELLS = Limit(30_000_000, "cells in a sheet, from its first cell to its last")
EFFECT_VALUES = Limit(10_000, "values in one effect", "Give fewer in `at`.")
WORD_CELLS = Limit(100_000, "cells in a Word table", "Save it as Excel or CSV.")
COLUMNS = Limit(20_000, "columns in a file")
YEARLY_LOSSES = Limit(100_000_000, "expected losses in a year")
COUNT_PROBABILITIES = Limit(50_000_000, "probabilities of claim counts (distinct rows times counts)")
CURVE_POINTS = Limit(200, "points on a curve")
RATING_LINES = Limit(5000, "lines of one rating factor", "Use fewer levels, or band a number with cut().")
VALIDATION_CLASSES = Limit(10_000, "values of `by`")
THRESHOLDS = Limit(100, "thresholds in a scan")
CHI_SQUARE_CELLS = Limit(200, "cells of a chi-square")
PRICED_DISTRIBUTIONS = Limit(100_000_000, "distributions to price (models times distinct rows)")
