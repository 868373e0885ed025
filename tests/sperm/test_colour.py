"""Intensities, viability stains, the gate, and learning from colour."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tifffile
from helpers import EOSIN, crop, nearest, read, save

from napari_gametes import SpermSettings, analyze_files, analyze_sample, analyze_sperm, train_sperm_model
from napari_gametes.core.errors import ModelError, SettingsError
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.stain.gate import Gate

NUCLEI = Look(emitting=True, halo=0, tail_contrast=0, acrosome=0.9)
STAINS = ("eosin", "green-red")


@cache
def stained(stain, dead=0.4):
    """Return the image, the heads' centres, and which heads are live."""
    options = {"heads": 20, "touching": 0, "debris": 0, "margin": 30}
    look = replace(EOSIN if stain == "eosin" else NUCLEI, head_length=28, dead=dead * (stain == "eosin"))
    field = sperm_field(4, (420, 480), look=look, **options)
    centres = np.array([head.centre for head in field.heads])
    if stain == "eosin":
        return field.image, centres, np.array([not head.is_dead for head in field.heads])
    is_live = np.arange(len(centres)) >= dead * len(centres)
    pixels = np.stack(np.indices(field.image.shape), axis=-1)[..., None, :]
    is_green = is_live[np.linalg.norm(pixels - centres, axis=-1).argmin(axis=-1)]
    glow = np.maximum(field.image - np.median(field.image), 0)[..., None]
    return (10 + glow * np.where(is_green[..., None], (0.2, 1, 0.1), (1, 0.25, 0.1))).astype(np.uint8), centres, is_live


def analysed(image, **settings):
    return analyze_sample([image], settings=SpermSettings(parts=False, **settings))


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("dead", [0, 0.4, 1])
def test_viability_is_right_for_any_fraction_of_dead_heads(stain, dead):
    image, centres, is_live = stained(stain, dead)
    sample = analysed(image, stain=stain)
    assert nearest(sample.table, centres)[0].viable.tolist() == is_live.tolist()
    assert sample.summary["percent_viable"] == pytest.approx(100 * is_live.mean())


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("gains", [(0.5, 1, 1), (1.8, 1, 1), (1, 0.5, 1), (1, 1.8, 1), (1, 1, 0.5), (0.5, 0.5, 0.5)])
def test_channel_gains_do_not_change_the_percent_viable(stain, gains):
    image, _, is_live = stained(stain)
    percent = analysed(image * np.float32(gains), stain=stain).summary["percent_viable"]
    assert percent == pytest.approx(100 * is_live.mean(), abs=2)


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("gain", [1.4, 1.8, 4])
def test_an_overexposed_image_gives_the_right_viability_or_none(stain, gain):
    image, _, is_live = stained(stain)
    summary = analysed(np.clip(image * np.float32(gain), 0, 255).astype(np.uint8), stain=stain).summary
    is_withheld = np.isnan(summary["percent_viable"]) and re.search("No (viability|head)", summary["note"])
    assert (is_withheld and stain == "eosin") or summary["percent_viable"] == pytest.approx(100 * is_live.mean(), abs=3)


@pytest.mark.parametrize("stain", STAINS)
def test_the_wrong_stain_gives_no_viability(stain, field):
    (other,) = set(STAINS) - {stain}
    purple = (field.image[..., None] * (0.9, 0.7, 1)).astype(np.uint8)
    for image in (stained(other)[0], field.image, np.dstack([field.image] * 3), purple):
        sample = analysed(image, stain=stain)
        assert sample.table.viable.isna().all()
        assert "No viability" in sample.summary["note"]


def test_heads_are_found_in_one_channel_and_measured_in_all(tmp_path):
    field = sperm_field(4, (420, 480), heads=10, touching=0, debris=0, margin=30, look=replace(NUCLEI, head_length=28))
    is_marked = np.arange(len(field.heads)) < 3
    second = 500 + 300 * np.isin(field.labels, np.flatnonzero(is_marked) + 1)
    channels = np.array([second, field.image], np.uint16)
    metadata = {"axes": "CYX", "Channel": {"Name": ["PNA", "DAPI"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", channels, metadata=metadata)
    gate = "intensity_1 acrosome_intensity_0: 0,150 999,150 999,999 0,999"
    analyze_files(tmp_path / "a.ome.tif", tmp_path / "out", SpermSettings(channel=1, gate=gate))
    rows, _ = nearest(read(tmp_path / "out", "heads"), [head.centre for head in field.heads])
    np.testing.assert_allclose(rows.intensity_0, 300 * is_marked, atol=35)
    assert set(rows.channels) == {"PNA;DAPI"} and rows.intensity_2.isna().all()
    assert rows.in_gate.tolist() == is_marked.tolist()
    assert read(tmp_path / "out", "samples").percent_in_gate.item() == pytest.approx(100 * is_marked.mean())


def test_a_gate_is_parsed_despite_case_and_spacing():
    typed = Gate.from_text(" Intensity_0, intensity_1 :0, 1  2.5 ,3 4,5 ")
    assert str(typed) == "intensity_0 intensity_1: 0,1 2.5,3 4,5"
    for text, cause in (("red green: 0,1 2,3 4,5", "two columns"), ("intensity_0 intensity_1: 0,1 2,5,3", "corners")):
        with pytest.raises(SettingsError, match=cause):
            SpermSettings(gate=text)


def test_a_model_can_learn_from_colour_and_then_needs_it(tmp_path):
    def tinted(seed, name):
        grey = crop(seed).astype(float)
        dark = np.maximum(np.median(grey) - grey, 0)[..., None]
        return (grey[..., None] + dark * {"warm": (0.4, -0.2, 0), "cool": (-0.4, 0.2, 0)}[name]).astype(np.uint8)

    for seed in range(24):
        name = ("warm", "cool")[seed % 2]
        save(tmp_path / "colour" / name / f"{seed}.png", tinted(seed, name))
        save(tmp_path / "grey" / name / f"{seed}.png", crop(seed))
    settings = SpermSettings(method="learned", use_colour=True, parts=False, crops=True)
    train_sperm_model(tmp_path / "colour", settings)[0].save(tmp_path / "model.npz")
    names = ["warm", "cool"] * 4
    crops = [tinted(100 + seed, name) for seed, name in enumerate(names)]
    assert analyze_sample(crops, settings=settings, model=tmp_path / "model.npz").table["class"].tolist() == names
    assert "learned from the colours" in analyze_sperm(crop(1), settings=settings, model=tmp_path / "model.npz").note
    with pytest.raises(ModelError, match="grey"):
        train_sperm_model(tmp_path / "grey", settings)
