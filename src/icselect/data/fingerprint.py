"""A digest of the observations, by which fits are shown to be comparable.

Each part is a weighted sum of row hashes modulo 2⁶⁴. So neither the order of the rows, nor their
partitioning, nor whether a row is repeated or weighted changes it. Numbers are hashed to about ten digits
whatever their type, since readers of one file differ in the last. It guards against mistakes, not forgery.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icselect.arrays import Floats
from icselect.data.table import Factor, open_table
from icselect.errors import InputError
from icselect.pieces import for_pieces

VERSION = 1
Kind = Literal["density", "mass", "mixed"]
Hashes = NDArray[np.uint64]

_MODULUS = 1 << 64
_IGNORED_BITS = 20  # of a float's 53
_SUMS = ("values", "censoring", "truncation", "trials", "rows")
_UNUSUAL = ("variant", "fixed_effects")
_KINDS = {"density": "a density", "mass": "a probability mass", "mixed": "a density with point masses"}


@dataclass(frozen=True)
class Fingerprint:
    """Sums of row hashes: of the response, of what qualifies it, of all that, and with each covariate."""

    kind: Kind
    n: int
    values: int
    censoring: int
    truncation: int
    trials: int
    rows: int
    covariates: Mapping[str, int] = field(default_factory=dict)
    version: int = VERSION
    # Only other libraries' fits have these: a likelihood of an unusual kind, in words, and under REML a
    # digest of the fixed effects that it is conditioned on.
    variant: str = ""
    fixed_effects: str = ""
    # Where a binary outcome has labels: the same rows with the other label as the success.
    mirror: Fingerprint | None = None

    def __add__(self, other: Fingerprint) -> Fingerprint:
        """The fingerprint of two partitions together."""
        sums = {part: (getattr(self, part) + getattr(other, part)) % _MODULUS for part in _SUMS}
        covariates = {
            name: (own + other.covariates[name]) % _MODULUS for name, own in self.covariates.items()
        }
        mirror = self.mirror and other.mirror and self.mirror + other.mirror
        kind = self.kind if self.kind == other.kind else "mixed"  # a partition may have no point mass
        return replace(self, kind=kind, n=self.n + other.n, covariates=covariates, mirror=mirror, **sums)

    def differences(self, other: Fingerprint) -> list[str]:
        """What keeps the two from being ranked together, in phrases. Empty where nothing does."""
        return [] if self.opposes(other) else self._differences(other)

    def opposes(self, other: Fingerprint) -> bool:
        """Whether the two hold the same binary observations, but one's success is the other's failure."""
        turned = ((self.mirror, other), (other.mirror, self))
        alike = any(mirror is not None and not mirror._differences(rest) for mirror, rest in turned)
        return alike and bool(self._differences(other))

    def _differences(self, other: Fingerprint) -> list[str]:
        if self.version != other.version:
            return [f"their fingerprints are of different versions ({self.version} and {other.version})"]
        found = []
        if self.kind != other.kind:
            found.append(f"one likelihood is {_KINDS[self.kind]} and the other is {_KINDS[other.kind]}")
        elif self.variant != other.variant:
            ours, theirs = (variant or "an ordinary one" for variant in (self.variant, other.variant))
            found.append(f"one likelihood is {ours} and the other is {theirs}")
        elif self.fixed_effects != other.fixed_effects:
            found.append(
                "REML ranks only fits with the same fixed effects and response, so fit both by ML instead"
            )
        if self.n != other.n:
            return [*found, f"the numbers of observations differ (n = {self.n:,} and {other.n:,})"]
        if self.values != other.values:
            cause = "the response values or their weights differ"
            if bool(self.censoring) != bool(other.censoring):
                cause = "the censoring differs, and so do the response values"
            return [*found, f"{cause}, although n is {self.n:,} for both"]
        qualifiers = {
            "censoring": "the censoring differs",
            "truncation": "the truncation differs",
            "trials": "the numbers of trials differ",
        }
        found += [
            phrase for part, phrase in qualifiers.items() if getattr(self, part) != getattr(other, part)
        ]
        if self.rows != other.rows:
            return found or ["the censoring and truncation fall on different rows"]
        shared = [name for name, own in self.covariates.items() if other.covariates.get(name, own) != own]
        return found + [f"the values of the shared column {name!r} differ" for name in shared]

    def to_json(self) -> dict[str, Any]:
        """Hashes are hexadecimal text, because many JSON readers round whole numbers above 2⁵³."""
        sums = {part: f"{getattr(self, part):016x}" for part in _SUMS}
        covariates = {name: f"{total:016x}" for name, total in self.covariates.items()}
        sums |= {part: getattr(self, part) for part in _UNUSUAL if getattr(self, part)}
        record = {"version": self.version, "kind": self.kind, "n": self.n, **sums, "covariates": covariates}
        return record if self.mirror is None else record | {"mirror": self.mirror.to_json()}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Fingerprint:
        try:
            sums: dict[str, Any] = {part: int(record[part], 16) for part in _SUMS}
            sums |= {part: str(record.get(part, "")) for part in _UNUSUAL}
            covariates = {name: int(total, 16) for name, total in record["covariates"].items()}
            if "mirror" in record:
                sums["mirror"] = cls.from_json(record["mirror"])
            if record["kind"] not in _KINDS:
                raise ValueError(record["kind"])
            kind = record["kind"]
            if sums["variant"] == "a density with a mass at zero":  # as release 0.2.0 marked a Tweedie
                kind, sums["variant"] = "mixed", ""
            return cls(kind, int(record["n"]), covariates=covariates, version=record["version"], **sums)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved fingerprint of the observations is damaged ({error!r}).") from None


def fingerprint(
    y: ArrayLike,
    kind: Kind = "density",
    *,
    weights: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    floor: ArrayLike | None = None,
    ceiling: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    covariates: Mapping[str, ArrayLike | Factor] | None = None,
) -> Fingerprint:
    """Fingerprint responses as given, before any transformation.

    `upper` equals `y` where a value is exact. A `floor` of 0 says nothing of a density, but truncates the
    zeros of a mass. `trials` belongs to binary outcomes, whose n is their sum.

    >>> fingerprint([1, 2, 2]) == fingerprint([2.0, 1.0], weights=[2, 1])
    True
    """
    values = np.asarray(y, dtype=float)

    def per_row(given: ArrayLike | None) -> Floats | None:
        return None if given is None else np.broadcast_to(np.asarray(given, dtype=float), values.shape)

    counts, sizes = per_row(weights), per_row(trials)
    # Each qualifier, with its part of the fingerprint and the value at which it says nothing.
    qualifiers = [
        ("censoring", per_row(upper), values),
        ("truncation", per_row(floor), per_row(0 if kind == "density" else -np.inf)),
        ("truncation", per_row(ceiling), per_row(np.inf)),
        ("trials", sizes, per_row(1)),
    ]
    columns = {name: _as_numbers(column) for name, column in (covariates or {}).items()}

    def hashed(rows: slice) -> tuple[dict[str, int], dict[str, int]]:
        times = None if counts is None else counts[rows].astype(np.uint64)
        whole = own = _mix(_bits(values[rows]))
        sums = dict.fromkeys(_SUMS, 0) | {"values": _total(own, times)}
        for salt, (part, given, silent) in enumerate(qualifiers, start=1):
            if given is not None and silent is not None:
                said = _mix(_mix(_bits(given[rows]) + np.uint64(salt)) + own) * (given[rows] != silent[rows])
                sums[part] += _total(said, times)
                whole = whole + said
        whole = _mix(whole)
        sums["rows"] = _total(whole, times)
        whole |= np.uint64(1)
        cells = {name: x[rows] if codes is None else x[codes[rows]] for name, (x, codes) in columns.items()}
        return sums, {name: _joint_total(numbers, whole, times) for name, numbers in cells.items()}

    parts = for_pieces(hashed, len(values))
    each = sizes if counts is None else counts if sizes is None else counts * sizes
    totals: dict[str, Any] = {part: sum(sums[part] for sums, _ in parts) % _MODULUS for part in _SUMS}
    return Fingerprint(
        kind,
        len(values) if each is None else int(each.sum()),
        covariates={name: sum(joint[name] for _, joint in parts) % _MODULUS for name in columns},
        version=VERSION,
        **totals,
    )


def row_hashes(columns: Iterable[Floats | Factor], size: int) -> Hashes:
    """Equal for rows that agree in every column, and otherwise as good as random."""
    hashes = np.zeros(size, dtype=np.uint64)
    for numbers, codes in map(_as_numbers, columns):
        hashes = _mix(hashes + _bits(numbers if codes is None else numbers[codes]))
    return hashes


def as_hashed(values: Floats) -> Floats:
    """Rounded to the digits that a fingerprint sees."""
    return _bits(values).view(np.float64)


def _bits(values: Floats) -> Hashes:
    bits = (values + 0.0).view(np.uint64)  # the sum copies, and turns −0 into 0
    bits += np.uint64(1 << (_IGNORED_BITS - 1))  # rounding, so that 1 and 0.999... stay together
    bits &= np.uint64(_MODULUS - (1 << _IGNORED_BITS))
    return bits


def _mix(bits: Hashes) -> Hashes:
    """One step of SplitMix64 (Steele, Lea and Flood 2014): each bit changes about half of the others."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return bits


def _total(hashes: Hashes, times: Hashes | None) -> int:
    return int(hashes.sum() if times is None else hashes @ times)


def _joint_total(values: Floats, odd_row_hashes: Hashes, times: Hashes | None) -> int:
    """A cheaper hash than `_mix`, for it runs on every cell. The row's hash supplies the randomness."""
    bits = _bits(values)
    bits ^= bits >> np.uint64(32)
    bits *= odd_row_hashes
    bits ^= bits >> np.uint64(29)
    return _total(bits, times)


def _as_numbers(column: ArrayLike | Factor) -> tuple[Floats, NDArray[np.intp] | None]:
    """A column's numbers; or a number for each of its levels, and the rows' codes."""
    if not isinstance(column, Factor):
        if (array := np.asarray(column)).dtype.kind in "biuf":
            return array.astype(float, copy=False), None
        column = open_table({"column": column}).factor("column")
    return np.array([level_number(level) for level in column.levels]), column.codes


def level_number(level: Any) -> float:
    """A level that reads as a number is that number, so that storing codes as text changes nothing."""
    try:
        return float(level)
    except (TypeError, ValueError):
        digest = blake2b(str(level).encode(errors="surrogatepass"), digest_size=6).digest()
        return int.from_bytes(digest) + 0.5
