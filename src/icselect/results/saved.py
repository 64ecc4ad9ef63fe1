"""Reopen a JSON record. Nothing in it is evaluated."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from icselect import analyses
from icselect.arguments import finite, require_integer
from icselect.data.fingerprint import Fingerprint
from icselect.data.rows.rows import Tally
from icselect.errors import InputError
from icselect.fitting import Coefficient
from icselect.output.cover import Cover
from icselect.output.details import Details
from icselect.output.files import StrPath
from icselect.output.record import FORMAT, number, section_from
from icselect.ranking.adjustment.adjustment import Adjustment
from icselect.ranking.candidates import Candidates
from icselect.ranking.comparability import require_comparable
from icselect.ranking.criteria import CRITERIA, Aim
from icselect.ranking.fits.fit import Fit
from icselect.ranking.fits.random_effects import RandomPart
from icselect.ranking.verdict import Verdict
from icselect.results.comparison import Comparison
from icselect.results.record import ESTIMATE_NUMBERS
from icselect.results.segments.segments import segments_from

_COSTINGS = {"aggregate": "icselect.results.aggregate:Aggregate", "tariff": "icselect.results.tariff:Tariff"}
# Release 0.2.0 did not record whose a family was. It had none of these, so one of such a name was the user's.
_SINCE_0_2 = frozenset(
    [
        "gompertz",
        "gumbel",
        "gev",
        "beta_binomial",
        "tweedie",
        "hurdle_gamma",
        "hurdle_lognormal",
        "hurdle_weibull",
        "hurdle_inverse_gaussian",
        "ordered_logit",
        "ordered_probit",
        "ordered_cloglog",
        "multinomial",
        "beta",
        "logit_normal",
        "inflated_beta",
        "ordered_beta",
    ]
)


def load(path: StrPath) -> Comparison | Any:
    """Reopen a result that was saved as JSON.

    It ranks, prints, exports and gives its coefficients as before, and can join others in `compare`. It holds
    no rows, so it cannot predict, simulate or run a new check. A result made with `by` comes back as its
    segments, and a tariff or an aggregate with its tables.

    Examples
    --------
    >>> import icselect as ics
    >>> ics.severity([120, 340, 560, 910, 1500, 2800], families=["gamma", "lognormal"]).save("result.json")
    >>> ics.load("result.json")["gamma"].k
    2
    """
    file = Path(path).expanduser()
    try:
        record = json.loads(file.read_bytes())
        result = _result(record)
        result.cover = Cover().updated(record.get("cover", {}))
        repr(result)  # so that a damaged record is refused now, not when it is first shown
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{str(path)!r} is not a comparison saved by icselect: {cause}.") from error
    result.inputs = [file.resolve()]
    return result


def _result(record: Mapping[str, Any]) -> Any:
    if "segments" in record:
        return segments_from(record, _comparison)
    if record.get("kind") not in _COSTINGS:
        return _comparison(record)
    _require_format(record)
    return resolve_name(_COSTINGS[record["kind"]]).from_record(record)


def _require_format(record: Mapping[str, Any]) -> None:
    if record["format"] != FORMAT:
        raise InputError(f"it has format {record['format']!r}, and this version reads format {FORMAT}")


def _comparison(record: Mapping[str, Any]) -> Comparison:
    _require_format(record)
    n, verdict = require_integer("n", record["n"], least=1), record["verdict"]
    shared = _fingerprint(record["fingerprint"])
    fits = [_fit(model, n, shared, record["data"]) for model in record["models"]]
    if len({fit.name for fit in fits}) < len(fits):
        raise InputError("two of its models have the same name")
    if shared is not None and shared.n != n:
        raise InputError(f"its n is {n:,}, but its fingerprint is of {shared.n:,} observations")
    require_comparable(fits)
    aim = replace(
        Aim.of(verdict["objective"], verdict["criterion"]), stated=bool(verdict["objective_stated"])
    )
    provenance = {key: record[key] for key in ("call", "data", "versions")}
    if aim.criterion.c_hat is not None:
        aim = aim.with_c_hat(finite("inflation", verdict["inflation"]))
    adjustment = Adjustment.from_record(record["adjustment"], len(fits)) if record.get("adjustment") else None
    weighs_repeats = bool(verdict.get("weighs_repeats", True))
    result = Comparison(
        Candidates(fits, aim, None, verdict["remarks"], adjustment, weighs_repeats), provenance
    )
    if record.get("methods") is not None:
        result.findings.recorded_methods = str(record["methods"])
    kinds = {key: kind for analysis in analyses.declared() for key, kind in analysis.sections.items()}
    for key, section in record["sections"].items():
        result.findings.add(section_from(key, section, kinds.get(key, Details)))
    if _is_the_verdict(verdict, result.candidates.verdict):
        result.findings.restore_verdict(str(verdict["text"]), list(map(str, verdict.get("details", ()))))
    return result


def _is_the_verdict(saved: Mapping[str, Any], found: Verdict) -> bool:
    """Whether the saved words are about the ranking that the saved numbers give."""
    same_margin = math.isclose(saved["margin"] or 0, found.margin or 0, abs_tol=1e-6)
    return same_margin and (saved["model"], saved["runner_up"]) == (found.model, found.runner_up)


def _fingerprint(record: Mapping[str, Any] | None) -> Fingerprint | None:
    return None if record is None else Fingerprint.from_json(record)


def _fit(model: Mapping[str, Any], n: int, shared: Fingerprint | None, data: Mapping[str, Any]) -> Fit:
    rows = [
        Coefficient(
            name=str(row["name"]),
            role=str(row["role"]),
            fixed=bool(row["fixed"]),
            df=number(row.get("df", math.inf)),
            meaning=row.get("meaning") and str(row["meaning"]),
            **{k: number(row[k]) for k in ESTIMATE_NUMBERS},
        )
        for row in model.get("parameters", ())
    ]
    return Fit(
        str(model["name"]),
        loglik=math.nan if model["status"] == "failed" else finite("loglik", model["loglik"]),
        k=require_integer("k", model["k"], least=0),
        n=n,
        family=model["family"],
        terms=model["terms"],
        status=model["status"],
        limit=model["limit"],
        reason=model["reason"],
        fingerprint=_fingerprint(model["fingerprint"]) if "fingerprint" in model else shared,
        notes=model.get("notes", ()),
        cautions=model.get("cautions", ()),
        rows=rows,
        data_notes=data["notes"],
        tally=Tally(data.get("rows_read", 0), Counter(data.get("dropped"))),
        random_part=RandomPart.from_record(model["random"]) if "random" in model else None,
        approximation_error=number(model.get("approximation_error", 0.0)),
        built_in=bool(model.get("built_in", str(model["family"]).partition("(")[0] not in _SINCE_0_2)),
        robust=bool(model.get("robust")),
        error_df=number(model.get("error_df", math.inf)),
        identity=model["same_as"] or model["name"],
        scores={
            own: number(model[name]) for name, own in CRITERIA.items() if own.needs_rows and name in model
        },
    )
