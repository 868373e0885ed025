"""Each head's findings besides its class: tail, droplet, acrosome and colour. The user's correction overrides each."""

import numpy as np

from napari_gametes.core.cells import DEBRIS, MISSING, REJECTED
from napari_gametes.core.columns import Column, Row, Rows, Table
from napari_gametes.core.corrections import last_labels
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.flagella import describe_flagella
from napari_gametes.sperm.stain.gate import INTENSITY_COLUMNS, MAX_CHANNELS, Gate
from napari_gametes.sperm.stain.viability import classify_viability
from napari_gametes.vision.arrays import Array, Texts

VIABLE = "viable"
LIVE = "live"
DEAD = "dead"
NON_HEAD_STATUSES = (DEBRIS, REJECTED, MISSING)
"""The statuses of objects that have no findings."""

CHOICES = {
    names.TAIL: names.TAIL_CLASSES,
    names.DROPLET: names.DROPLET_CLASSES,
    names.ACROSOME: names.ACROSOME_CLASSES,
    VIABLE: (LIVE, DEAD),
}
"""The values that the user can give each finding, by the `part` that the correction names."""

_INCOMPLETE_TAILS = {names.AT_EDGE: "tail leaves the image", names.LOST: "tail lost"}

FINDINGS = Table(
    "",
    (
        Column(names.TAIL, "text", "`normal`, `bent`, `coiled` or `absent`. Empty where it cannot be judged"),
        Column("tail_end", "text", "Where the trace ends: at the `tip`, in a `coil`, at the image's `edge`, or `lost`"),
        Column(names.DROPLET, "text", "`none`, `proximal` or `distal`. Empty where `tail` is empty or `absent`"),
        Column(names.ACROSOME, "text", "`intact`, or `damaged` if lifted or lost. Empty where it does not show"),
        Column(VIABLE, "flag", "Whether the `stain` shows it as live. Empty where its colour cannot be read"),
        Column("in_gate", "flag", "Whether its intensities lie in the `gate`"),
        Column("machine_tail", "text", "The tail's class, from the automatic trace or from a redrawn one"),
        Column("machine_droplet", "text", "The droplet that was found automatically"),
        Column("machine_acrosome", "text", "The acrosome's automatic class"),
        Column("machine_viable", "flag", "The viability by the stain, before review"),
        *(
            Column(f"reviewed_{part}", "text", f"The user's choice: {', '.join(choices)}")
            for part, choices in CHOICES.items()
        ),
    ),
)
COLOURS = Table(
    "",
    (
        Column("channels", "text", "The names of the image's colours or channels, with ; between them"),
        *(
            Column(name, "number", f"The {region}'s mean in channel {channel}, above the local background")
            for name, (region, channel) in zip(
                INTENSITY_COLUMNS,
                ((region, channel) for region in ("head", "acrosome") for channel in range(MAX_CHANNELS)),
                strict=True,
            )
        ),
    ),
)


def finding_columns(frame: ScoredFrame[Heads], status: Texts) -> Rows:
    """Return the `FINDINGS` and `COLOURS` columns of one frame's heads, given their (heads,) statuses."""
    heads = frame.cells
    is_head = ~np.isin(status, NON_HEAD_STATUSES)
    flagella = describe_flagella(heads)
    reviewed = {part: last_labels(heads, frame.corrections, part) for part in CHOICES}
    machine_tail = np.array([each.form for each in flagella], object)
    machine_droplet = np.array([each.droplet for each in flagella], object)
    machine_viable = classify_viability(heads, frame.analysis.settings.stain)
    tail = np.where(reviewed[names.TAIL] != "", reviewed[names.TAIL], machine_tail)
    droplet = np.where(tail == names.ABSENT, "", machine_droplet)
    acrosome = np.where(reviewed[names.ACROSOME] != "", reviewed[names.ACROSOME], heads.acrosome_calls)
    values = np.hstack([heads.intensities, heads.acrosome_intensities]).astype(float)
    colours = dict(zip(INTENSITY_COLUMNS, values.T, strict=True))
    return {
        names.TAIL: np.where(is_head, tail, ""),
        "tail_end": np.array([each.end for each in flagella], object),
        names.DROPLET: np.where(is_head, np.where(reviewed[names.DROPLET] != "", reviewed[names.DROPLET], droplet), ""),
        names.ACROSOME: np.where(is_head, acrosome, ""),
        VIABLE: np.where(is_head, np.where(reviewed[VIABLE] != "", reviewed[VIABLE] == LIVE, machine_viable), None),  # type: ignore[call-overload]
        "in_gate": np.where(is_head, _in_gate(colours, frame.analysis.settings.gate), None),  # type: ignore[call-overload]
        "machine_tail": machine_tail,
        "machine_droplet": machine_droplet,
        "machine_acrosome": heads.acrosome_calls,
        "machine_viable": machine_viable,
        **{f"reviewed_{part}": words for part, words in reviewed.items()},
        "channels": heads.channel_names,
        **colours,
    }


def next_finding_value(cell: Row, part: str) -> str:
    """Return the next value when the user cycles through a finding. Back at the automatic one, it is empty."""
    machine = cell[f"machine_{part}"]
    if part == VIABLE:
        machine = {True: LIVE, False: DEAD, None: ""}[machine]
    words = CHOICES[part] if machine else ("", *CHOICES[part])
    current = cell[f"reviewed_{part}"] or machine
    following = words[(words.index(current) + 1) % len(words)]
    return "" if following == machine else following


def describe_findings(cell: Row, only_defects: bool = False) -> list[str]:
    """List phrases that describe the findings in a head's row."""
    tail, droplet, acrosome, is_live = (cell[name] for name in CHOICES)
    words = []
    if tail in names.TAIL_CLASSES and not (only_defects and tail == names.NORMAL):
        words.append(f"tail {tail}")
    elif not only_defects and cell["tail_end"] in _INCOMPLETE_TAILS:
        words.append(_INCOMPLETE_TAILS[cell["tail_end"]])
    if droplet in (names.PROXIMAL, names.DISTAL):
        words.append(f"{droplet} droplet")
    if acrosome == names.DAMAGED or (acrosome == names.INTACT and not only_defects):
        words.append(f"acrosome {acrosome}")
    if is_live in (True, False) and not (only_defects and is_live):
        words.append(LIVE if is_live else DEAD)
    return words


def _in_gate(colours: Rows, text: str) -> Array:
    """Return a (heads,) object array of flags. They are None without a gate, or where its channels are missing."""
    flags = np.full(len(colours[INTENSITY_COLUMNS[0]]), None)
    if gate := Gate.from_text(text):
        is_measured = np.isfinite(colours[gate.x] + colours[gate.y])
        flags[is_measured] = gate.contains(colours[gate.x][is_measured], colours[gate.y][is_measured]).tolist()
    return flags
