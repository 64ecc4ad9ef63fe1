"""The analyses that the fitting commands can run on their result, in the order in which they run.

Each is a module with `OPTIONS`, a list of click options, and `run(result, options)`.
"""

from types import ModuleType

from icselect.cli import checks, pricing, uncertainty

ANALYSES: list[ModuleType] = [checks, uncertainty, pricing]
