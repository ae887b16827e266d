site_name: cesn_runner
site_description: An experiment runner for clustered Echo State Networks
strict: true

theme: readthedocs

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false  # types are given in the text, and several names may share an entry
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            show_root_heading: true
            show_source: false
            show_bases: false

nav:
  - index.md
  - Experiments:
      - experiments.md
      - results.md
      - models.md
      - graphs.md
      - tasks.md
      - tuning.md
      - optimization.md
      - analysis.md
      - own-parts.md
      - cluster.md
  - Findings:
      - replication.md
      - do-clusters-help.md
  - Applications:
      - ecg.md
      - blind-denoising.md
      - denoising.md
      - your-signals.md
      - forecasting.md
      - classification.md
      - files.md
  - Python:
      - python-api.md
      - from-reservoirpy.md
      - api-reference.md
  - Development:
      - architecture.md
      - performance.md
