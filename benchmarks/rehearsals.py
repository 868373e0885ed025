"""Let the example controller enucleate simulated oocytes that no bundled model was trained on."""

import argparse
from collections import Counter

from joblib import Parallel, delayed

from napari_gametes import SimulatedRig, rehearse
from napari_gametes.oocyte.simulate.cell import SPECIES

FIRST_SEED = 65_000
OUTCOMES = {
    (True, False): "finished",
    (True, True): "stopped with the polar body still there",
    (False, False): "gave up, although the polar body was out",
    (False, True): "gave up",
}


def outcome(seed: int) -> str:
    rig = SimulatedRig(seed, SPECIES[seed % len(SPECIES)])
    return OUTCOMES[rehearse(rig), rig.has_polar_body]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().cells)
    outcomes = Parallel(n_jobs=-1)(map(delayed(outcome), seeds))
    print(Counter(outcomes), {seed: each for seed, each in zip(seeds, outcomes, strict=True) if each != "finished"})
