name: napari-gametes
display_name: Gametes
visibility: public
categories: [Segmentation, Measurement, Annotation, Acquisition]
contributions:
  commands:
    - id: napari-gametes.sperm
      title: Sperm heads
      python_name: napari_gametes.plugin.sperm.widget:SpermWidget
    - id: napari-gametes.motility
      title: Sperm motility
      python_name: napari_gametes.plugin.sperm.motility.widget:MotilityWidget
    - id: napari-gametes.semen
      title: Semen analysis
      python_name: napari_gametes.plugin.sperm.semen.widget:SemenWidget
    - id: napari-gametes.oocyte
      title: Oocyte
      python_name: napari_gametes.plugin.oocyte.widget:OocyteWidget
    - id: napari-gametes.track
      title: Oocyte tracking
      python_name: napari_gametes.plugin.oocyte.tracking.widget:TrackWidget
    - id: napari-gametes.live
      title: Live camera
      python_name: napari_gametes.plugin.oocyte.tracking.live:LiveWidget
    - id: napari-gametes.batch
      title: Batch
      python_name: napari_gametes.plugin.batch:BatchWidget
    - id: napari-gametes.read
      title: Open images, videos and results
      python_name: napari_gametes.plugin.reader:get_reader
    - id: napari-gametes.write
      title: Save a results folder
      python_name: napari_gametes.plugin.results:write_results
    - id: napari-gametes.sample_sperm
      title: Boar sperm (simulated)
      python_name: napari_gametes.plugin.samples:boar_field
    - id: napari-gametes.sample_fields
      title: Boar sperm, six fields (simulated)
      python_name: napari_gametes.plugin.samples:boar_sample
    - id: napari-gametes.sample_swimming
      title: Swimming sperm (simulated)
      python_name: napari_gametes.plugin.samples:swimming_sperm
    - id: napari-gametes.sample_oocytes
      title: Oocytes (simulated)
      python_name: napari_gametes.plugin.samples:oocytes
    - id: napari-gametes.sample_enucleation
      title: Enucleation (simulated)
      python_name: napari_gametes.plugin.samples:enucleation
  widgets:
    - { command: napari-gametes.sperm, display_name: Sperm heads }
    - { command: napari-gametes.motility, display_name: Sperm motility }
    - { command: napari-gametes.semen, display_name: Semen analysis }
    - { command: napari-gametes.oocyte, display_name: Oocyte }
    - { command: napari-gametes.track, display_name: Oocyte tracking }
    - { command: napari-gametes.live, display_name: Live camera }
    - { command: napari-gametes.batch, display_name: Batch }
  menus:
    napari/layers/segment:
      - command: napari-gametes.sperm
      - command: napari-gametes.oocyte
    napari/layers/measure:
      - command: napari-gametes.sperm
      - command: napari-gametes.oocyte
    napari/layers/classify:
      - command: napari-gametes.sperm
    napari/layers/track:
      - command: napari-gametes.motility
      - command: napari-gametes.track
  readers:
    - command: napari-gametes.read
      accepts_directories: true
      # No PNG, JPEG or BMP: napari would ask for a reader whenever one is dropped on it.
      # For a TIFF that is worth it, since napari's own reader loses its scale and channels.
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.stk", "*.lsm",
        "*.mp4", "*.m4v", "*.mov", "*.qt", "*.3gp", "*.3g2", "*.mj2", "*.f4v", "*.avi", "*.divx", "*.mkv", "*.webm",
        "*.wmv", "*.asf", "*.ts", "*.mts", "*.m2ts", "*.m2t", "*.mpg", "*.mpeg", "*.m2v", "*.vob", "*.mod", "*.flv",
        "*.ogv", "*.mxf", "*.nut", "*.ivf", "*.y4m", "*.cine", "*.ser", "*.rm", "*.rmvb", "*.wtv", "*.mjpeg",
        "*.mjpg", "*.h264", "*.264", "*.h265", "*.265", "*.hevc",
        "*.nd2", "*.czi", "*.lif"
      ]
  writers:
    - command: napari-gametes.write
      display_name: Gametes results folder
      layer_types: ["image*", "labels*", "points*", "shapes*", "vectors*", "tracks*"]
      filename_extensions: []
  sample_data:
    - { command: napari-gametes.sample_sperm, key: boar-field, display_name: Boar sperm (simulated) }
    - { command: napari-gametes.sample_fields, key: boar-sample, display_name: "Boar sperm, six fields (simulated)" }
    - { command: napari-gametes.sample_swimming, key: swimming-sperm, display_name: Swimming sperm video (simulated) }
    - { command: napari-gametes.sample_oocytes, key: oocytes, display_name: "Porcine, mouse and human oocytes (simulated)" }
    - { command: napari-gametes.sample_enucleation, key: enucleation, display_name: Enucleation video (simulated) }
