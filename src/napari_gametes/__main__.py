"""``python -m napari_gametes``."""

from napari_gametes.cli.main import main

if __name__ == "__main__":
    main()
