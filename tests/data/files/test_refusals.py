"""Files past a limit are refused in a process with little memory and time to spare."""

import gzip
import io
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from icselect import limits
from icselect.data.table import open_table
from icselect.errors import InputError
from tests.data.files.test_listing import ods, xlsx

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import numpy as np
import icselect as ics
from icselect.data.table import open_table
data = {"y": np.arange(50_000) % 3, "id": np.arange(50_000), "g": np.arange(50_000) % 997}
data |= {f"x{at}": np.sin(data["id"] * at) for at in range(1, 26)}
many = {"y": np.arange(150_000) % 3, "x1": np.sin(np.arange(150_000))}
tall = {"y": np.arange(1_100_000) % 3, "g": np.arange(1_100_000) % 997}
for call in sys.argv[1:]:
    try:
        eval(call)
        print("not refused")
    except ics.InputError as error:
        print(error)
"""
needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def assert_refused(calls):
    """Each call is refused with its message, all in one capped process."""
    # Every thread's stack and buffers count towards the cap.
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"}
    run = subprocess.run([sys.executable, "-c", CAPPED, *calls], capture_output=True, text=True, env=threads)
    assert run.returncode == 0, run.stderr
    for message, said in zip(calls.values(), run.stdout.splitlines(), strict=True):
        assert message in said


def edited(save, part, old, new, padding=0):
    """A small workbook with one part changed, and lengthened by some megabytes."""
    source = zipfile.ZipFile(io.BytesIO(save({"a": [["x"], [1], [7]]})))
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in source.namelist():
            with archive.open(name, "w") as out:
                out.write(source.read(name).replace(old, new) if name == part else source.read(name))
                for _ in range(padding if name == part else 0):
                    out.write(b" " * 10**6)
    return stream.getvalue()


SHEET = "xl/worksheets/sheet1.xml"
TOO_LARGE = {
    "gzip": (lambda: gzip.compress(b"1" * 10**7, 1) * 200, "once unpacked"),
    "packed workbook": (lambda: edited(xlsx, SHEET, b"", b"", padding=1001), "once unpacked"),
    "far cell": (lambda: edited(xlsx, SHEET, b'r="A3"', b'r="XFD1048576"'), "cells in a sheet"),
    "repeated rows": (
        lambda: edited(
            ods, "content.xml", b"<table:table-row", b'<table:table-row table:number-rows-repeated="99999999"'
        ),
        "cells in a sheet",
    ),
    "columns": (lambda: b"x" + b"," * 10**7, "columns in a file"),
    "short rows": (lambda: b"x" + b",y" * 5000 + b"\n1,2" * 10**6, "cells in a sheet"),
}


@needs_caps
def test_a_file_past_a_limit_is_refused(tmp_path):
    calls = {}
    for kind, (make, message) in TOO_LARGE.items():
        (tmp_path / kind).write_bytes(make())
        calls[f"open_table({str(tmp_path / kind)!r}).numbers('x')"] = message
    assert_refused(calls)


@needs_caps
def test_a_job_past_a_limit_is_refused():
    many_terms = " + ".join(f"x{at}" for at in range(1, 26))
    fitted = "ics.counts('y', data, families=['poisson'])"
    assert_refused(
        {
            "ics.counts('y ~ C(id)', data)": "levels in one factor",
            f"ics.counts('y ~ C(g) * ({many_terms})', data)": "Too many coefficients",
            f"ics.counts('y ~ {many_terms}', data, search='all')": "models in one comparison",
            "ics.counts('y', data, by='id')": "Too many segments",
            f"{fitted}.best.simulate(10**5)": "simulated values",
            f"{fitted}.check(nsim=10**9)": "Too many simul",
            f"{fitted}.stability(nboot=10**9)": "resamples",
            "ics.counts('y ~ x1', data, families=['poisson']).stability(nboot=10**6)": "rows to fit again",
            "ics.counts('y ~ x1', many, families=['poisson']).cross_validate('loo')": "rows to fit again",
            f"ics.recovery({fitted}, sizes=[10**8], nsim=1)": "in one simulated sample",
            "ics.counts('y ~ C(g, contr.sum)', tall, families=['poisson'])": "cells in the design",
        }
    )


def test_a_limit_allows_its_own_value():
    limits.MODELS.check(limits.MODELS.most)
    with pytest.raises(InputError, match=r"500,001, and the limit is 500,000\. Keep some"):
        limits.MODELS.check(limits.MODELS.most + 1, "Keep some terms.")


def test_a_path_that_is_no_file_is_explained(tmp_path):
    (tmp_path / "claims.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'claims\.csv'"):
        open_table(tmp_path / "claim.csv")
    with pytest.raises(InputError, match="Cannot read"):
        open_table(tmp_path)


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = sorted(int(figure.replace(",", "")) for figure in re.findall(r"\| ([0-9,]+) \|", page))
    assert stated == sorted(limit.most for limit in vars(limits).values() if isinstance(limit, limits.Limit))
