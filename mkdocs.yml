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
  - Installing: install.md
  - Tutorials:
      - Sperm heads: sperm-tutorial.md
      - Motility: motility-tutorial.md
      - Oocytes: oocyte-tutorial.md
  - Guides:
      - Protocols and calibration: protocols.md
      - Reviewing and counting: review.md
      - The whole sperm and its colour: whole-cell.md
      - Training: training.md
      - Teaching the finder: teaching.md
      - Batch and cluster: batch.md
      - Groups and the report: groups-and-report.md
      - Oocyte video and live camera: video.md
      - napari and Fiji: napari-and-fiji.md
  - Methods:
      - Sperm heads: sperm-method.md
      - Motility: motility-method.md
      - Polar bodies: oocyte-method.md
      - What is counted: counting.md
      - Model cards: models.md
      - Accuracy and speed: accuracy.md
  - Reference:
      - Settings: settings.md
      - Command line: command-line.md
      - Python: python.md
      - Python reference: python-reference.md
      - Columns: columns.md
      - File formats: formats.md
  - Architecture: architecture.md
