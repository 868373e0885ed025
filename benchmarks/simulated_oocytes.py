"""Measure the success rate on simulated porcine stills that no bundled model was trained on."""

import argparse

from cases import FIRST_SEED, simulated_porcine, success

from napari_gametes import OocyteSettings
from napari_gametes.oocyte.classify.training import choose_model

METHODS = {
    "auto": OocyteSettings(),
    "curvature": OocyteSettings(search="curvature"),
    "as published": OocyteSettings(as_published=True),
}


def main() -> None:
    """Print each method's success."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    cases = simulated_porcine(arguments.images, arguments.first_seed)
    for name, settings in METHODS.items():
        print(f"{name}: {success(cases, choose_model(settings, None), settings)}", flush=True)


if __name__ == "__main__":
    main()
