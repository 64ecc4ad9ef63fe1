"""What `by` returns: a comparison for each segment, a table of their winners, and the pooled contest."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icselect.analyses.check import CheckDetails
from icselect.errors import InputError, UnknownName, did_you_mean
from icselect.output import wording
from icselect.output.cover import Cover
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.ranking import tables
from icselect.ranking.candidates import DETAILED
from icselect.results.provenance import data_section, headline
from icselect.results.segments.pooling import common_aim
from icselect.results.segments.stacking import segment_name, stack

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from icselect.results.comparison import Comparison

_SAVED_ROWS = 2000  # of a stacked table, in a page or a document; JSON and Excel hold every row


class Segments(Document, Mapping[Any, "Comparison"]):
    """A mapping from each fitted segment to its `Comparison`. Print it to see the winners.

    Attributes
    ----------
    skipped
        The segments that could not be fitted, each with its reason. They are in `table`, not in the mapping.

    Examples
    --------
    >>> import icselect as ics
    >>> data = {"claims": [0, 1, 0, 2, 1, 9, 4, 7, 12, 5], "city": ["lima"] * 5 + ["quito"] * 5}
    >>> result = ics.counts("claims", data, families=["poisson", "geometric"], by="city")
    >>> result["lima"].best.name, result.pooled.loc["poisson", "choice"]
    ('poisson', 'separate')
    """

    def __init__(
        self,
        found: Mapping[Hashable, Comparison | str],
        sizes: Mapping[Hashable, int],
        n: int,
        pooled: Section,
        provenance: Mapping[str, Any],
    ) -> None:
        """`found` has a comparison, or else a reason, for every segment. `sizes` has n, where it is known."""
        self._found, self._sizes, self._pooled, self.provenance = found, sizes, pooled, provenance
        assert pooled.table is not None
        self._pooled_table = pooled.table
        self._fitted = {label: result for label, result in found.items() if not isinstance(result, str)}
        self.skipped = {label: reason for label, reason in found.items() if isinstance(reason, str)}
        self.aim = common_aim([result.candidates for result in self._fitted.values()])
        self.n = n

    def __getitem__(self, label: Any) -> Comparison:
        if label in self._fitted:
            return self._fitted[label]
        if label in self.skipped:
            raise UnknownName(f"The segment {label!r} was not fitted. {self.skipped[label]}")
        worded = [own for own in self if isinstance(own, str)]
        hint = did_you_mean(label, worded) if isinstance(label, str) else ""
        known = wording.listed(list(map(repr, self)), 20)
        raise UnknownName(f"There is no segment {label!r}.{hint} The segments are {known}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fitted)

    def __len__(self) -> int:
        return len(self._fitted)

    @property
    def table(self) -> pd.DataFrame:
        """By segment: n, the chosen `model`, the `runner_up`, the `margin` and its `grade`, and `status`."""
        import pandas as pd

        frame, labels = self._summary().frame(), list(self._found)
        by = self.provenance["call"]["arguments"].get("by")
        crossed = isinstance(labels[0], tuple)
        frame.index = (
            pd.MultiIndex.from_tuples(labels, names=by) if crossed else pd.Index(labels, name="segment")
        )
        return frame

    @property
    def pooled(self) -> pd.DataFrame:
        """By model: separate fits against one pooled fit. A negative `delta_aic` favours separate fits."""
        return self._pooled_table.frame()

    @property
    def verdict(self) -> str:
        """The winners, and whether the segments are better fitted apart, in plain words."""
        verdicts = [result.candidates.decision for result in self.values()]
        wins = Counter(verdict.model for verdict in verdicts).most_common()
        told = [f"{model} in {count:,}" for model, count in wins[:3]]
        if rest := sum(count for _, count in wins[3:]):
            told.append(f"{wording.counted(len(wins) - 3, 'other model')} in {rest:,}")
        count = f"{wording.counted(len(self), 'segment')}{' fitted' if self.skipped else ''}"
        objective = f"Objective: {self.aim.objective}{'' if self.aim.stated else ' (the default)'}."
        said = [objective, f"Of {count}, {self.aim.label} chooses {wording.listed(told)}."]
        for finding, flags in (
            ("The margin is under 2, which is close,", [verdict.close for verdict in verdicts]),
            ("AIC and BIC disagree", [verdict.conflict for verdict in verdicts]),
            ("The evidence is adjusted", [own.candidates.adjustment is not None for own in self.values()]),
            ("The choice is at a boundary, where its score is only a guide,", self._at_boundary),
            ("The choice fails the simulation check", list(map(_fails_check, self.values()))),
        ):
            if names := [segment_name(label) for label, flag in zip(self, flags, strict=True) if flag]:
                said.append(f"{finding} in {len(names):,} ({wording.listed(names)}).")
        if self.skipped:
            said.append(f"Not fitted: {wording.listed(list(map(segment_name, self.skipped)))}.")
        said.append(self._pooled.verdict)
        said += dict.fromkeys(caution for result in self.values() for caution in result.best.cautions)
        said += [section.verdict for section in self._analyses(0) if section.verdict]
        if not all("check" in result.findings for result in self.values()):
            said.append("This ranks the candidates; it does not show that any of them fits.")
        return " ".join(said)

    def effects(
        self,
        term: str | Sequence[str] | None = None,
        at: Any = None,
        *,
        model: str | None = None,
        median: bool = False,
        cap: float | None = None,
    ) -> pd.DataFrame:
        """Each segment's `Comparison.effects`, over its own rows, by segment and value.

        Give `at` for the same values of a number in every segment, and `cap` for the same horizon.
        """
        import pandas as pd

        found = {}
        for label, result in self.items():
            try:
                found[label] = result.effects(term, at, model=model, median=median, cap=cap)
            except InputError as error:
                raise type(error)(f"In the segment {segment_name(label)}: {error}") from None
        frame = pd.concat(found)
        return frame.rename_axis([*self._segment_names, *next(iter(found.values())).index.names])

    @property
    def _segment_names(self) -> list[str]:
        """Of an index: the columns of `by`, where it has several."""
        crossed = isinstance(next(iter(self._found)), tuple)
        return list(self.provenance["call"]["arguments"]["by"]) if crossed else ["segment"]

    def plot(self, kind: str = "segments") -> Figure:
        """Each segment's choice and its margin. The other plots are of one segment: `result[label].plot`."""
        from icselect.analyses.choice import plot as choice
        from icselect.output.plots import canvas

        if kind not in ("segments", "ranking"):
            raise InputError(
                f"The {kind} plot is of one segment: use result[{next(iter(self))!r}].plot({kind!r})."
            )
        return canvas.figure(choice.segments(self._summary(), self.aim.criterion))

    def _success(self) -> str | None:
        return self.provenance["data"].get("success")

    def _page(self, cover: Cover) -> str:
        from icselect.output.report.page import html
        from icselect.results.report.segments import segments_report

        return html(segments_report(self, cover))

    @cached_property
    def _at_boundary(self) -> list[bool]:
        return [result.best.status == "boundary" for result in self.values()]

    def _summary(self) -> Table:
        rows = [self._row(label, result) for label, result in self._found.items()]
        columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
        return Table(
            columns,
            formats={"n": ",.0f", "k": ".0f", "loglik": "z.2f", "margin": ".2f"},
            headings={"runner_up": "runner-up"},
            hidden=(
                "k",
                "loglik",
                "close",
                "conflict",
                "note",
                *(["status"] if set(columns["status"]) == {"ok"} else []),
            ),
            optional=("runner_up", "n"),
            shown=tables.SHOWN_WHOLE,
        )

    def _row(self, label: Hashable, result: Comparison | str) -> dict[str, Any]:
        row = {
            "segment": segment_name(label),
            "n": self._sizes.get(label, math.nan),
            "model": None,
            "k": math.nan,
        }
        row |= {"loglik": math.nan, "runner_up": None, "margin": math.nan, "grade": None}
        if isinstance(result, str):
            return row | {"close": False, "conflict": False, "status": "failed", "note": result}
        verdict, best = result.candidates.decision, result.best
        row |= {"model": best.name, "k": best.k, "loglik": best.loglik, "runner_up": verdict.runner_up}
        if verdict.margin is not None:
            row |= {"margin": verdict.margin, "grade": verdict.grade}
        notes = [best.standing]
        if failed := sum(status == "failed" for status in result.candidates.status):
            notes.append(f"{failed:,} of {len(result):,} candidates failed")
        row |= {"close": verdict.close, "conflict": verdict.conflict}
        return row | {"status": best.status, "note": "; ".join(filter(None, notes))}

    def _analyses(self, shown: int) -> list[Section]:
        """What has been run on the segments' comparisons."""
        by_key: dict[str, dict[str, Section]] = {}
        for label, result in self.items():
            for key, section in result.findings.items():
                by_key.setdefault(key, {})[segment_name(label)] = section
        return [stack(sections, shown) for sections in by_key.values()]

    def sections(self, full: bool = False) -> list[Section]:
        shown = _SAVED_ROWS if full else tables.SHOWN_WHOLE
        table = replace(self._summary(), shown=shown)
        alike: dict[str, list[str]] = {}
        for name, note in zip(table.cells("segment"), table.cells("note"), strict=True):
            if note:
                alike.setdefault(wording.sentence(str(note)), []).append(str(name))
        notes = [f"{wording.listed(names, 8)}: {note}" for note, names in list(alike.items())[:shown]]
        title = f"{headline(self.provenance, self.n)} in {wording.counted(len(table), 'segment')}"
        verdict = Section("verdict", "Verdict", [self.verdict])
        pooled = self._pooled if len(self._pooled_table) else replace(self._pooled, table=None)
        if not full:
            summary = Section("segments", title, [*self.provenance["data"]["notes"], *notes], table)
            return [summary, pooled, *self._analyses(shown), verdict]
        return [
            Section("segments", title, notes, table),
            verdict,
            pooled,
            *self._details(),
            *self._analyses(shown),
            data_section(self.provenance, self.n),
        ]

    def _details(self) -> Iterator[Section]:
        """Each segment's ranking and verdict, and the parameters of its choice."""
        rankings, parameters = {}, {}
        for label, result in self.items():
            table = tables.ranking_table(result.candidates)
            rankings[segment_name(label)] = Section("ranking", "Rankings", [result.verdict.text], table)
            if section := tables.parameters_section([result.best]):
                parameters[segment_name(label)] = replace(
                    section, title="Parameters of each segment's choice"
                )
        yield stack(rankings, _SAVED_ROWS, each=DETAILED)
        if parameters:
            yield stack(parameters, _SAVED_ROWS)

    def record(self) -> dict[str, Any]:
        """The JSON record, as a dict. Each fitted segment's entry is a whole comparison's record."""
        from icselect.output.record import FORMAT, rows_record, section_record, strict

        summary = [
            row | {"segment": label}
            for row, label in zip(rows_record(self._summary()), self._found, strict=True)
        ]
        return strict(
            {
                "format": FORMAT,
                "n": self.n,
                "table": summary,
                "pooled": rows_record(self._pooled_table),
                "verdict": {
                    "objective": self.aim.objective,
                    "criterion": self.aim.plain.name,
                    "text": self.verdict,
                },
                "sections": {"pooled": section_record(self._pooled)},
                **self.provenance,
            }
        ) | {"segments": [{"segment": strict(label), **result.record()} for label, result in self.items()]}


def segments_from(record: Mapping[str, Any], comparison_from: Callable[[Any], Comparison]) -> Segments:
    """Segments as `record()` wrote them."""
    from icselect.output.record import section_from

    def label(entry: Mapping[str, Any]) -> Hashable:
        return tuple(entry["segment"]) if isinstance(entry["segment"], list) else entry["segment"]

    fitted = {label(entry): comparison_from(entry) for entry in record["segments"]}
    if not fitted:
        raise InputError("it has no fitted segment")
    return Segments(
        {
            label(row): str(row["note"]) if row["status"] == "failed" else fitted[label(row)]
            for row in record["table"]
        },
        {label(row): int(row["n"]) for row in record["table"] if row["n"] is not None},
        int(record["n"]),
        section_from("pooled", record["sections"]["pooled"]),
        {key: record[key] for key in ("call", "data", "versions")},
    )


def _fails_check(result: Comparison) -> bool:
    check = result.findings.details(CheckDetails)
    return check is not None and not check.adequate.get(result.best.name, True)
