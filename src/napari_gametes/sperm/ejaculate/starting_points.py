"""Protocols to start from, each with the limits of one published source."""

from typing import Any

from napari_gametes.core.errors import ProtocolError
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.differential import DEFECTS
from napari_gametes.study.protocols.protocol import Protocol
from napari_gametes.study.protocols.store import ProtocolStore

_WITHOUT_VIABILITY = "motility morphology"  # neither source for animals has a limit on it

STARTING_POINTS: dict[str, dict[str, Any]] = {
    "Boar": {
        "limits": "volume_ml >= 100; total_sperm_billion >= 20; percent_motile >= 70; percent_morphology_normal >= 75; "
        "percent_morphology_head <= 5; percent_acrosome_intact >= 90; percent_droplet_any <= 15; "
        "percent_tail_bent <= 15",
        "slides": _WITHOUT_VIABILITY,
        "limits_source": "Bundesverband Rind und Schwein (BRS), standard for complaints when purchasing young boars. "
        "Up to nine months of age, it asks for 15 billion sperm.",
    },
    "Bull": {
        "limits": "percent_progressive >= 30; percent_morphology_normal >= 70",
        "slides": _WITHOUT_VIABILITY,
        "limits_source": "Society for Theriogenology, 2018, as reported in doi 10.21423/aabppro20228508.",
    },
    "Human": {
        "references": "volume_ml >= 1.4; concentration_million_ml >= 16; total_sperm_billion >= 0.039; "
        "percent_motile >= 42; percent_progressive >= 30; percent_viable >= 54; percent_morphology_normal >= 4",
        "limits_source": "Fifth centiles of fertile men in the WHO manual, 6th edition, taken from secondary sources. "
        "This program's classes are not the WHO's normal forms.",
    },
}


def add_starting_point(species: str) -> Protocol:
    """Store a new sperm protocol with the published limits and the defect tags of a species.

    Parameters
    ----------
    species : {"boar", "bull", "human"}

    Returns
    -------
    Protocol
        It is named after the species, with a number if that name is taken.

    Examples
    --------
    >>> from napari_gametes import add_starting_point
    >>> add_starting_point("bull").settings.limits
    'percent_progressive >= 30; percent_morphology_normal >= 70'
    """
    name = species.capitalize()
    if name not in STARTING_POINTS:
        raise ProtocolError(f"There is no starting point '{species}'. Choose boar, bull or human.")
    store = ProtocolStore(SpermSettings)
    return store.add(store.blank(name).with_settings(tags=DEFECTS, **STARTING_POINTS[name]), number_if_taken=True)
