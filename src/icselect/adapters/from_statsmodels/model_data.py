"""The observations behind a statsmodels model: the response as it was given, and the covariates by name."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from icselect.adapters.maximum import Regressors, is_constant
from icselect.adapters.refusals import Unrankable
from icselect.adapters.restatement import Restatement, jacobian_note
from icselect.arrays import Flags, Floats
from icselect.data.fingerprint import Kind, fingerprint, level_number
from icselect.data.formulas.expressions import columns_mentioned
from icselect.data.formulas.left_side import parse_left_side
from icselect.data.formulas.transform import Step
from icselect.data.rows.rows import MISSING, Tally
from icselect.data.support import REAL
from icselect.data.table import DataTable, Factor, open_table
from icselect.errors import InputError
from icselect.output import wording

_MODULE = re.compile(r"\b(?:[^\W\d]\w*\.)+(?=\w+\()")  # as in np.log( or scipy.special.boxcox(
_OF_FRAME = re.compile(r"""\b(?!np\.)[^\W\d]\w*(?:\.(\w+)|\[["']([^"']+)["']\])""")  # df.y or df["y"]
_COLUMN = re.compile(rf"\w+|Q\([^()]*\)|`[^`]*`|{_OF_FRAME.pattern}")
_LEVEL = re.compile(r"(.+?)\[(.*)\]")
_SINGLE_PRECISION = 1e-5  # the formula may have been evaluated on float32 columns


class ModelData:
    """Arrays are of the rows that statsmodels kept, less those that `keep` has since set aside."""

    def __init__(self, restated: Restatement, model: Any) -> None:
        self.restated, self.data = restated, model.data
        formula = getattr(model.data, "formula", None)
        self.formula = formula if isinstance(formula, str) else None
        self.dropped = list(getattr(model.data, "missing_row_idx", ()))
        self.kept: Flags | slice = slice(None)
        self._matrices = [model.data.orig_exog]
        self._jacobian, self._transformed = 0.0, ""

    def keep(self, rows: Flags, why: str) -> None:
        if not rows.all():
            self.kept = rows
            self.restated.notes.append(f"n leaves out {wording.counted(int((~rows).sum()), 'row')} {why}")

    def regressors(self, model: Any, rows: Flags | slice = slice(None)) -> Regressors:
        """The design of `model`, which may be a part of the whole, such as its zero inflation."""
        given = model.data.orig_exog
        if given is None:
            raise Unrankable("it has no design matrix. Give it a column of ones.")
        if not any(given is matrix for matrix in self._matrices):
            self._matrices.append(given)
        matrix = np.asarray(model.exog, dtype=float)
        names = list(getattr(given, "columns", (f"x{j}" for j in range(matrix.shape[1]))))
        regressors = Regressors(matrix[rows], names)
        self.restated.leave_out(regressors.aliased)
        self.restated.terms = self.restated.terms or self._terms(regressors)
        return regressors

    def _terms(self, regressors: Regressors) -> tuple[str, ...]:
        spec = getattr(self.data, "model_spec", None) or getattr(self.data, "design_info", None)
        terms = regressors.names if spec is None else map(str, getattr(spec, "term_names", spec.terms))
        return tuple(term for term in terms if term not in ("Intercept", "1"))

    def observe(self, y: Floats, kind: Kind, weights: Floats | None = None, **qualifiers: Any) -> None:
        """Fingerprint the rows, where `y` is the response as it was modelled. A mass needs no Jacobian."""
        if kind == "density" and self.formula is not None:
            y = self._untransformed(y, weights)
        self.restated.fingerprint = fingerprint(
            y, kind, weights=weights, covariates=self._covariates(), **qualifiers
        )

    def finish(self) -> None:
        restated = self.restated
        if self._transformed:
            restated.label += f" of {self._transformed}"
            restated.loglik += self._jacobian
            restated.notes.append(jacobian_note(self._transformed, self._jacobian))
        if self.dropped:
            lost = len(self.dropped)
            restated.tally = Tally(len(self.data.endog) + lost, Counter({MISSING: lost}))

    def observe_categories(self, codes: Floats, labels: list[Any]) -> None:
        """By label, as ours are. A formula names each category as a column, such as `y[low]`."""
        response = "" if self.formula is None else self.formula.partition("~")[0].strip()
        found = (_LEVEL.fullmatch(str(label)) for label in labels)
        labels = [
            match[2] if match and match[1] == response else own
            for match, own in zip(found, labels, strict=True)
        ]
        self.observe(np.array(list(map(level_number, labels)))[codes.astype(np.intp)], "mass")

    def observe_successes(self, y: Floats, weights: Floats, trials: Floats) -> None:
        """Given labels, a formula models the first of them, so another fit may count the other."""
        self.observe(y, "mass", weights, trials=trials)
        names = self.data.ynames if self.formula and isinstance(self.data.ynames, list) else []
        found = [match for name in names if (match := _LEVEL.fullmatch(name))]
        if len(found) != 2 or found[0][1] != found[1][1] or not np.isin(y, (0, 1)).all():
            return
        self.restated.notes.append(f"statsmodels took {found[0][2]!r} as the success")
        assert self.restated.fingerprint is not None
        mirror = fingerprint(1 - y, "mass", weights=weights, trials=trials, covariates=self._covariates())
        self.restated.fingerprint = replace(self.restated.fingerprint, mirror=mirror)

    @cached_property
    def _table(self) -> DataTable | None:
        """The formula's table on the rows that were fitted, unless its rows have changed since."""
        frame, labels = getattr(self.data, "frame", None), self.data.row_labels
        if self.formula is None or frame is None:
            return None
        try:
            table = open_table(frame)
        except InputError:
            return None
        fitted = len(self.data.endog)
        places = np.delete(np.arange(fitted + len(self.dropped)), self.dropped)
        index = getattr(frame, "index", None)
        if len(table) != fitted + len(self.dropped):
            return None
        if hasattr(index, "equals") and labels is not None and not frame.index[places].equals(labels):
            return None
        return table if len(places[self.kept]) == len(table) else table.take(places[self.kept])

    def _untransformed(self, modelled: Floats, weights: Floats | None) -> Floats:
        assert self.formula is not None
        text, table = self.formula.partition("~")[0].strip(), self._table
        if _COLUMN.fullmatch(text):
            return modelled
        changed = f"its data no longer give the values of {text} that it was fitted to. Fit it again."
        if table is None:
            raise Unrankable(changed)
        try:
            left = parse_left_side(_in_our_syntax(text), table, REAL)
            y, transform = table.numbers(left.response.variables[0].name), left.transform
        except InputError:
            raise Unrankable(
                f"its response, {text}, is not a known monotone transformation of one column, so its "
                "likelihood cannot be brought back to the scale of the data."
            ) from None
        if transform is None:
            return modelled
        if transform.boxcox:
            raise Unrankable(f"the power in {text} is not known. State it, as in boxcox(y, 0.5).")
        learnt = any(step.kind in ("center", "scale") for step in transform.steps)
        transform = transform.learn(y, None)
        if learnt:  # with patsy's divisor and rows, which are not ours
            slope, shift = np.polyfit(transform.forward(y), modelled, 1)
            transform = replace(transform, steps=(*transform.steps, Step("linear", slope, shift)))
        tolerance = _SINGLE_PRECISION * np.abs(modelled).mean()
        if not np.allclose(transform.forward(y), modelled, rtol=_SINGLE_PRECISION, atol=tolerance):
            raise Unrankable(f"{changed} If {text} calls a function of your own, it cannot be undone.")
        self._jacobian = float(np.sum(transform.log_jacobian(y) * (1 if weights is None else weights)))
        if not np.isfinite(self._jacobian):
            raise Unrankable(
                f"the Jacobian of {text} is not finite in some rows, so it has no density there."
            )
        if "boxcox" in text:
            self.restated.trust("a Box-Cox power counts as fixed: if it was estimated, k is one short")
        self._transformed = text
        return y

    def _covariates(self) -> dict[str, Floats | Factor]:
        found: dict[str, Floats | Factor] = {}
        whole = self.formula is None or self._table is not None
        if self.formula is not None and self._table is not None:
            for name in columns_mentioned(self.formula.partition("~")[2], self._table.names):
                with suppress(InputError):  # such as a date, which none of our own fits can share
                    found[name] = self._table.column(name)
        # A named column of the design is the covariate as it was fitted, even if the table has changed.
        for matrix in self._matrices:
            values = np.asarray(matrix, dtype=float).reshape(len(matrix), -1)
            names = getattr(matrix, "columns", [getattr(matrix, "name", None)] * values.shape[1])
            for name, column in zip(names, values.T, strict=True):
                if is_constant(column):
                    continue
                if not isinstance(name, str):
                    whole = False
                elif len(column) == len(self.data.endog) and (name in found or not self._expands(matrix)):
                    found[name] = column[self.kept]
        if not whole:
            self.restated.trust("it is taken on trust that covariates which were not kept by name agree")
        return found

    def _expands(self, matrix: Any) -> bool:
        """A formula's columns, such as `g[T.b]` or `bs(x)[0]`, depend on its encoding."""
        return self.formula is not None and matrix is self._matrices[0]


def _in_our_syntax(text: str) -> str:
    bare = _MODULE.sub("", text).replace("standardize(", "scale(")
    return _OF_FRAME.sub(lambda match: f"`{match[1] or match[2]}`", bare)


def converged(result: Any) -> bool:
    """What statsmodels says. A hurdle says it for each of its parts."""
    said = (
        getattr(result, "converged", True),
        (getattr(result, "mle_retvals", {}) or {}).get("converged", True),
    )
    return all(np.all(flag) for flag in said)


def offset_of(model: Any) -> Floats | None:
    """statsmodels keeps the exposure as its logarithm."""
    parts = [part for name in ("offset", "exposure") if (part := getattr(model, name, None)) is not None]
    return np.sum(parts, axis=0, dtype=float) if parts else None
