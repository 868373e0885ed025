"""The columns of ejaculates.csv, and the measures that an ejaculate's limits are chosen from."""

from napari_gametes.core.columns import Column, Table
from napari_gametes.sperm.tracking.columns import CONCENTRATION

EJACULATES = Table(
    "ejaculates",
    (
        Column("sample", "text", "The name of the ejaculate's folder"),
        Column("animal", "text", "The animal's name, from the sheet"),
        Column("date", "text", "From the sheet or the folder's name, as year-month-day"),
        Column("volume_ml", "number", "The volume of the semen, from the sheet", "mL"),
        CONCENTRATION,
        Column("percent_motile", "number", "From the motility slide", "%"),
        Column("percent_progressive", "number", "From the motility slide", "%"),
        Column("percent_normal", "number", "Of the morphology slide's classified heads, those that are normal", "%"),
        Column("percent_viable", "number", "From the viability slide", "%"),
        Column("total_sperm_billion", "number", "The volume times the concentration", "billion"),
        Column("doses", "whole", "The whole doses that the ejaculate gives, whatever its verdict"),
        Column("extender_ml", "number", "The volume of all doses, less that of the semen", "mL"),
        Column("verdict", "text", "`pass`, `fail` or `incomplete`. Empty if there are only reference values"),
        Column("reasons", "text", "Why it does not pass, and why any value is missing"),
        Column("percent_morphology_normal", "number", "The cells with no defect in the differential count", "%"),
        Column("operator", "text", "From the sheet, or else from the settings"),
    ),
)

OWN_MEASURES = {"volume_ml": "Volume (mL)", "total_sperm_billion": "Total sperm (billion)", "doses": "Doses"}
"""The titles of the measures that no single slide gives."""

MEASURES = {
    "volume_ml": OWN_MEASURES["volume_ml"],
    CONCENTRATION.name: "Concentration (million/mL)",
    "total_sperm_billion": OWN_MEASURES["total_sperm_billion"],
    "percent_motile": "Motile (%)",
    "percent_progressive": "Progressive (%)",
    "percent_morphology_normal": "Normal cells (%)",
    "percent_normal": "Normal heads (%)",
    "percent_morphology_head": "Head defects (%)",
    "percent_acrosome_intact": "Intact acrosomes (%)",
    "percent_droplet_any": "Droplets (%)",
    "percent_tail_bent": "Bent tails (%)",
    "percent_tail_coiled": "Coiled tails (%)",
    "percent_tail_absent": "Detached heads (%)",
    "percent_viable": "Viable (%)",
    "doses": OWN_MEASURES["doses"],
}
"""The titles of the measures on an ejaculate's page, in its order."""
