"""The analyses that the fitting commands can run on their result, in the order in which they run.

Each is a module with click `OPTIONS`, their `TITLE` in the help, and `run(result, options)`.
"""

from types import ModuleType

from icselect.cli import checks, pricing, uncertainty

ANALYSES: list[ModuleType] = [checks, uncertainty, pricing]
