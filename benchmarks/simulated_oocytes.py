"""Success on simulated porcine stills."""

import argparse

from cases import simulated_porcine, success

from napari_gametes import OocyteSettings
from napari_gametes.oocyte.classify.model import load_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=1000)
cases = simulated_porcine(parser.parse_args().images)
for search in ("curvature", "auto"):
    right = [case.is_right(load_model(), OocyteSettings(search=search)) for case in cases]
    print("{}: located {:.3f}, rejected {:.3f}, success {:.3f}".format(search, *success(cases, right)))
