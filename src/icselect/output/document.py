"""Whatever is made of sections can be printed, shown in a notebook and saved."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from icselect.errors import InputError, did_you_mean
from icselect.output import terminal
from icselect.output.cover import Cover
from icselect.output.section import Section, Table

if TYPE_CHECKING:
    from icselect.output.files import StrPath

TABLE_KINDS = ("xlsx", "csv", "md", "tex", "docx")
KINDS = ("html", "json", *TABLE_KINDS)


class Document(ABC):
    """A subclass gives `sections`. The rest has defaults, which it may replace."""

    inputs: Sequence[StrPath] = ()  # the files that it came from, which `save` will not overwrite
    cover = Cover()  # that it was saved with

    @abstractmethod
    def sections(self, full: bool = False) -> list[Section]:
        """What is printed, or with `full`, what is saved."""

    def record(self) -> dict[str, Any]:
        """The JSON record, as a dict."""
        from icselect.output.record import FORMAT, section_record, strict

        sections = {section.key: section_record(section) for section in self.sections(full=True)}
        return strict({"format": FORMAT, "sections": sections})

    def save(
        self,
        path: StrPath,
        table: str | None = None,
        *,
        title: str | None = None,
        author: str | None = None,
        question: str | None = None,
        rationale: str | None = None,
        currency: str | None = None,
        unit: str | None = None,
    ) -> None:
        """Write the result to a file, in the format that its extension names.

        Parameters
        ----------
        path
            Ends in `.html`, `.json`, `.xlsx`, `.csv` (the main table alone), `.md`, `.tex` or `.docx`.
            A failed write leaves the old file whole, and the input file is never overwritten.
        table
            Write this table alone, such as `"ranking"`, `"parameters"`, `"side_by_side"` or that of an
            analysis that has been run. Its only heading is any `title`. Not for HTML or JSON.
        title, author, question, rationale
            Your own words, as plain text, for the first page. A blank line in the rationale starts a
            paragraph. JSON keeps them, for a result that is loaded from it.
        currency, unit
            Those of the response, such as `"EUR"` or `"days"`. They are labels, and convert nothing.
        """
        from icselect.output import files, markdown, record, spreadsheets, tex, word

        target = files.check_destination(path, KINDS if table is None else TABLE_KINDS, self.inputs)
        words = {"title": title, "author": author, "question": question, "rationale": rationale}
        cover = self.cover.updated({**words, "currency": currency, "unit": unit})
        alone = None if table is None else self._table_called(table)
        success = self._success()

        def alone_with_notes() -> Section:
            notes = [success and f"A success is {success}.", cover.units and f"Amounts are in {cover.units}."]
            return Section(str(table), title or "", list(filter(None, notes)), alone)

        def pages() -> list[Section]:
            if alone is not None:
                return self._readable([alone_with_notes()])
            return [*cover.sections(), *self._readable(self.sections(full=True))]

        def sheets() -> list[Section]:
            return [*cover.sections(), *self._sheets()] if alone is None else [alone_with_notes()]

        def grid() -> Table:
            own = self._main_table() if alone is None else alone
            return own if success is None else Table({**own.columns, "success": [success] * len(own)})

        writers: dict[str, Callable[[], str | bytes]] = {
            "html": lambda: self._page(cover),
            "json": lambda: record.json_text(self.record() | cover.record()),
            "xlsx": lambda: spreadsheets.workbook(sheets()),
            "csv": lambda: spreadsheets.csv_text(grid()),
            "md": lambda: markdown.markdown(pages()),
            "tex": lambda: tex.tex(pages()),
            "docx": lambda: word.document(pages()),
        }
        files.write_whole(target, writers[files.kind_of(target)]())

    def _readable(self, sections: list[Section]) -> list[Section]:
        """As a reader should meet them, which a program need not."""
        return sections

    def _success(self) -> str | None:
        """The label that a binary response's figures are about, which even a table alone must state."""
        return None

    def _table_called(self, key: str) -> Table:
        # What is printed comes first, since the rest may take fitting.
        for full in (False, True):
            tables = {part.key: part.table for part in self.sections(full) if part.table is not None}
            if key in tables:
                return replace(tables[key], shown=None)
        raise InputError(
            f"There is no table {key!r}.{did_you_mean(str(key), tables)} The tables are {', '.join(tables)}; "
            "an analysis has its own once it has been run."
        )

    def _main_table(self) -> Table:
        return next(section.table for section in self.sections(full=True) if section.table is not None)

    def _sheets(self) -> list[Section]:
        sections = self.sections(full=True)
        main = next(section for section in sections if section.table is not None)
        return [replace(main, table=self._main_table()) if part is main else part for part in sections]

    def _page(self, cover: Cover) -> str:
        from icselect.output import notebook

        return notebook.page(cover.title or "icselect", [*cover.sections(), *self.sections(full=True)])

    def __repr__(self) -> str:
        return terminal.text(self._readable(self.sections()))

    def _repr_html_(self) -> str:
        from icselect.output import notebook

        return notebook.fragment(self._readable(self.sections()))
