site_name: icselect
site_description: Choose a statistical model by AIC or BIC, and defend the choice.
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - Start:
      - index.md
      - choosing.md
      - results.md
      - worked-studies.md
      - coming-from-r.md
  - Guides:
      - losses.md
      - frequency.md
      - totals.md
      - binary-continuous.md
      - categories.md
      - shares.md
      - lifetimes-extremes.md
      - evidence.md
      - random-effects.md
      - terms.md
      - segments.md
      - custom-families.md
      - other-libraries.md
      - checks.md
      - uncertainty.md
      - pricing.md
      - tails.md
      - tariff.md
      - aggregate.md
      - paper.md
      - plots.md
      - report.md
      - dask.md
  - Reference:
      - conventions.md
      - severity-families.md
      - count-families.md
      - formulas.md
      - files.md
      - json.md
      - limits.md
      - command-line.md
      - api.md
  - Internals:
      - fitting.md
      - methods.md
      - validation.md
      - performance.md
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
