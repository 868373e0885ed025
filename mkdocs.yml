site_name: napari-gametes
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - Overview: index.md
  - Tutorials:
      - Sperm: sperm-tutorial.md
      - Oocytes: oocyte-tutorial.md
  - Guides:
      - Batch and cluster: batch.md
      - Video and live camera: video.md
  - Methods:
      - Sperm heads: sperm-method.md
      - Polar bodies: oocyte-method.md
      - Model cards: models.md
      - Accuracy and speed: accuracy.md
  - Reference:
      - Settings: settings.md
      - Command line: command-line.md
      - Python: python.md
      - File formats: formats.md
  - Architecture: architecture.md
