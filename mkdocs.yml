site_name: napari-gametes
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_", "!^as_stack$"]
validation:
  anchors: warn
nav:
  - Overview: index.md
  - Installing and setting up: install.md
  - Guides:
      - Sperm morphology and viability: sperm-morphology.md
      - Sperm motility and concentration: sperm-motility.md
      - Whole ejaculates: ejaculates.md
      - Oocytes and polar bodies: oocytes.md
      - Oocyte tracking and live camera: oocyte-tracking.md
      - Reviewing and training: training.md
      - Checking by eye: checking.md
      - Batch runs and reports: batch.md
      - Python: python.md
  - Methods:
      - Sperm methods: sperm-method.md
      - Oocyte methods: oocyte-method.md
      - Accuracy and speed: accuracy.md
  - Reference:
      - Files and formats: formats.md
      - Settings: settings.md
      - Command line: command-line.md
      - Columns: columns.md
      - Python reference: python-reference.md
  - For contributors:
      - Architecture: architecture.md
