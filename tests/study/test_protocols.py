"""Protocols without napari: in the store, as an exported file, and given to a command or a function."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import tifffile
from helpers import read, save, small_field

from napari_gametes import (
    GametesError,
    OocyteSettings,
    SpermSettings,
    analyze_files,
    analyze_oocytes,
    analyze_sperm,
    export_protocol,
    import_protocol,
    load_protocol,
    protocol_names,
)
from napari_gametes.core.classes import append_new_names
from napari_gametes.sperm.classify.model import load_model
from napari_gametes.study.protocols.options import CallOptions
from napari_gametes.study.protocols.protocol import PROTOCOL_FILE, Objective
from napari_gametes.study.protocols.store import ProtocolStore, copy_into_protocol


@pytest.fixture
def store():
    return ProtocolStore(SpermSettings)


@pytest.fixture
def boar(store, deviation_model):
    """The protocol last used in napari, with two objectives, a model and a labelled cell."""
    protocol = store.blank("Boar µ/40").with_settings(threshold=2.5, classes=("normal", "", "reacted"))
    protocol = protocol.with_objective("100x", Objective(0.1)).with_objective("40x", Objective(0.25))
    protocol = store.add(protocol.with_learned({"model": copy_into_protocol(protocol, deviation_model)}))
    protocol.cells_folder.mkdir()
    (protocol.cells_folder / "cell.png").write_bytes(b"an image")
    store.set_last_used(protocol)
    return protocol


def pixel_sizes(table):
    return sorted(set((table.length_um / table.length_px).round(3)))


def test_a_command_uses_a_protocol_only_when_given_it_and_files_keep_their_own_size(boar, gametes, tmp_path):
    save(tmp_path / "in/a.png", small_field(1))
    tifffile.imwrite(tmp_path / "in/b.tif", small_field(2), imagej=True, resolution=(5, 5), metadata={"unit": "um"})

    def analyse(*options):
        status, output = gametes("sperm", "analyze", tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1, *options)
        assert status == 0, output
        return read(tmp_path / "out", "heads").query("status == 'scored'"), output

    heads, _ = analyse()
    assert heads.query("file == 'a.png'").length_um.isna().all()
    assert "normal" not in set(heads["class"])
    heads, _ = analyse("--overwrite", "--protocol", "boar µ/40")
    assert pixel_sizes(heads) == [0.2, 0.25]
    assert ((heads["class"] == "normal") == (heads.deviation <= 2.5)).all()
    assert "keep it: 0.2 µm" in read(tmp_path / "out", "samples").note[0]
    heads, _ = analyse("--overwrite", "--protocol", boar.name, "--objective", "100X")
    assert pixel_sizes(heads) == [0.1, 0.2]
    heads, output = analyse("--overwrite", "--protocol", boar.name, "--pixel-size", 0.15)
    assert pixel_sizes(heads) == [0.15]
    assert "overrule its pixel_size" in output
    assert load_protocol(boar.name) == boar


def test_stills_and_videos_each_have_their_own_objective(boar, store, gametes, tmp_path):
    def sizes(protocol):
        return [
            CallOptions.from_call(SpermSettings, protocol, command=job).settings.pixel_size
            for job in ("analyze", "track")
        ]

    def change(job, edit):
        return store.change(boar.folder, lambda protocol: edit(protocol.for_command(job)).for_command(None))

    change("track", lambda protocol: protocol.with_objective("10x", Objective(0.9)))
    assert sizes(boar.name) == [0.25, 0.9] and sizes(load_protocol(boar.name).with_objective("100x")) == [0.1, 0.1]
    assert "For videos: Objective '10x'" in gametes("protocol", "list")[1]
    assert "0.9 µm" in gametes("sperm", "track", tmp_path, "--out", tmp_path / "out", "--protocol", boar.name)[1]
    assert sizes(change("analyze", lambda protocol: protocol.with_objective_renamed("10x", "low"))) == [0.25, 0.9]

    change(None, lambda protocol: protocol.with_settings(pixel_size=0.5))  # both have the typed one
    assert sizes(change("analyze", lambda protocol: protocol.with_settings(pixel_size=0.2))) == [0.2, 0.5]
    assert sizes(change("track", lambda protocol: protocol.with_settings(pixel_size=0.7))) == [0.2, 0.7]


def test_given_options_override_the_protocol_even_at_their_default(boar, store, learned_model):
    boar = store.change(boar.folder, lambda protocol: protocol.with_settings(sample_by="file", method="learned"))

    def chosen(model=None, **values):
        return CallOptions.from_call(SpermSettings, boar.name, SpermSettings(**values), model)

    assert (chosen().settings, chosen().model) == (boar.settings, boar.model)
    assert chosen(sample_by="folder").settings == boar.settings.replaced(sample_by="folder")
    assert chosen(as_published=True).settings.effective().method == "deviation"
    assert chosen(learned_model).settings.threshold is None


def test_python_takes_a_protocol_for_its_own_gamete(boar, oocyte, tmp_path):
    dishes = ProtocolStore(OocyteSettings)
    dishes.add(dishes.blank("Pig").with_objective("20x", Objective(0.5)))
    cell = analyze_oocytes(oocyte.image, protocol="Pig").table.iloc[0]
    assert cell.diameter_um == pytest.approx(cell.diameter_px * 0.5)
    assert pixel_sizes(analyze_sperm(small_field(1), protocol=boar.name).table.dropna(subset="length_px")) == [0.25]
    export_protocol("Pig", tmp_path / "pig.gametes")
    for wrong in ("Pig", tmp_path / "pig.gametes", load_protocol("Pig")):
        with pytest.raises(GametesError, match=r"no sperm protocol|for oocyte"):
            analyze_files(tmp_path, tmp_path / "out", SpermSettings(), protocol=wrong)


@pytest.mark.parametrize("with_pictures", [False, True])
def test_an_export_round_trips_and_has_images_only_on_request(boar, deviation_model, gametes, tmp_path, with_pictures):
    file = tmp_path / "boar.gametes"
    switch = ["--with-pictures"] if with_pictures else []
    assert gametes("protocol", "export", "sperm", boar.name, "--out", file, *switch)[0] == 0
    assert load_protocol(file).settings == boar.settings
    assert protocol_names()["sperm"] == [boar.name]

    imported = import_protocol(file)
    assert protocol_names()["sperm"] == [boar.name, f"{boar.name} (2)"]
    assert (imported.settings, imported.objectives) == (boar.settings, boar.objectives)
    model = load_model(imported.model)
    assert (model.fingerprint, model.has_training_images) == (deviation_model.fingerprint, with_pictures)
    assert (imported.cells_folder / "cell.png").exists() == with_pictures


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "newer"),
        ({"settings": {"treshold": 3}}, "damaged"),
        ({"objective": "60x"}, "no objective"),
        ({"objectives": {"40x": {"pixel_size": -1}}}, "damaged"),
        ({"model": "../model.npz"}, "damaged"),
        ({"model": "learned/abc/absent.npz"}, "damaged"),
        ({"name": None}, "damaged"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(boar, store, tmp_path, change, message):
    with zipfile.ZipFile(tmp_path / "bad.gametes", "w") as archive:
        archive.writestr(PROTOCOL_FILE, json.dumps(json.loads(boar.to_json()) | change))
    before = set(store.folder.iterdir())
    with pytest.raises(GametesError, match=message):
        import_protocol(tmp_path / "bad.gametes")
    assert set(store.folder.iterdir()) == before


def test_a_damaged_model_is_reported_and_choosing_it_again_repairs_it(boar, deviation_model, tmp_path):
    damaged = bytearray(boar.model.read_bytes())
    damaged[100:140] = bytes(40)
    boar.model.write_bytes(damaged)
    with pytest.raises(GametesError):
        analyze_sperm(small_field(1), protocol=boar.name)
    with pytest.raises(GametesError):
        export_protocol(boar, tmp_path / "boar.gametes")
    assert not list(tmp_path.iterdir())
    assert (
        load_model(copy_into_protocol(boar, deviation_model.without_training_images())).fingerprint
        == deviation_model.fingerprint
    )


def test_a_protocol_keeps_the_copy_of_a_model_that_has_its_training_images(store, deviation_model):
    protocol = store.blank("Boar")
    stripped = deviation_model.without_training_images()
    copies = (copy_into_protocol(protocol, model) for model in (stripped, deviation_model, stripped))
    assert [load_model(path).has_training_images for path in copies] == [False, True, True]


def test_concurrent_changes_are_all_kept(boar):
    def add_tag(name):
        ProtocolStore(SpermSettings).change(
            boar.folder, lambda protocol: protocol.with_settings(tags=append_new_names(protocol.settings.tags, [name]))
        )

    names = [f"tag {number}" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_tag, names))
    assert sorted(load_protocol(boar.name).settings.tags) == names


def test_a_copy_is_independent_and_names_are_unique(boar, store):
    copied = store.copy(boar, "Bull")
    with pytest.raises(GametesError, match="already"):
        store.change(copied.folder, lambda protocol: replace(protocol, name=boar.name.lower()))
    removed = store.remove(boar.folder)
    assert protocol_names()["sperm"] == ["Bull"]
    assert load_model(copied.model).has_training_images
    assert (copied.cells_folder / "cell.png").exists()
    assert (removed / "cells/cell.png").exists()
