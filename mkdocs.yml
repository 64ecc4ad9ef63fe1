site_name: icselect
site_description: Choose a statistical model by AIC or BIC, and defend the choice.
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - choosing.md
  - losses.md
  - severity-families.md
  - frequency.md
  - count-families.md
  - binary-continuous.md
  - custom-families.md
  - formulas.md
  - terms.md
  - segments.md
  - uncertainty.md
  - pricing.md
  - checks.md
  - plots.md
  - report.md
  - other-libraries.md
  - coming-from-r.md
  - files.md
  - dask.md
  - limits.md
  - command-line.md
  - results.md
  - conventions.md
  - fitting.md
  - performance.md
  - api.md
  - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
