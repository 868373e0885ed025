"""Classes and defect tags, for both gametes."""

import numpy as np
import pytest
from helpers import open_review, read, review_of, save, scored_ids, small_field

from napari_gametes import GametesError, OocyteSettings, SpermSettings, analyze_files
from napari_gametes.core.classes import append_new_names, class_colours
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills.review import accept
from napari_gametes.study.stills.labelling import set_class, set_label, toggle_tag


def test_classes_add_up_and_each_tag_has_its_own_percentage(tmp_path):
    review = review_of(save(tmp_path / "in/a.png", small_field(1)))
    first, second, third, fourth, fifth, *_ = scored_ids(review)
    for cell, name in ((first, "normal"), (second, "Tapered "), (third, "tapered"), (fourth, "tapered")):
        set_class(review, cell, name)
    for cell, tag in (
        (second, "vacuole"),
        (second, "Droplet"),
        (third, "vacuole"),
        (fourth, "droplet"),
        (fifth, "droplet"),
    ):
        toggle_tag(review, cell, tag)
    toggle_tag(review, fourth, "droplet")
    set_label(review, fifth, "rejected")

    analyze_files(tmp_path / "in", tmp_path / "out", SpermSettings(), jobs=1)
    for sample in (review.summaries()[0], read(tmp_path / "out", "samples").iloc[0]):
        assert (sample["percent_normal"], sample["percent_tapered"]) == (25, 75)
        assert (sample["percent_tag_vacuole"], sample["percent_tag_droplet"]) == (50, 25)
        assert (sample["classified"], sample["reviewed"], sample["drawn"]) == (4, 5, 0)
        assert "Tag percentages refer to the 4 cells" in sample["note"]
    assert read(tmp_path / "out", "heads").set_index("label").tags[second] == "droplet; vacuole"


def test_an_unused_class_has_no_percentage(tmp_path):
    review = review_of(save(tmp_path / "in/a.png", small_field(1)))
    first, second, *_ = scored_ids(review)
    set_class(review, first, "oval")
    (sample,) = review.summaries()
    assert sample["percent_oval"] == 100 and np.isnan(sample["percent_normal"])
    set_class(review, second, "non-normal")
    assert review.summaries()[0]["percent_normal"] == 0


def test_an_oocytes_stage_and_its_polar_body_are_counted_separately(tmp_path):
    for seed in range(4):
        save(tmp_path / f"in/{seed}.png", oocyte_image(seed).image)
    review = review_of(tmp_path / "in", OocyteSettings())
    assert not any(review.results.stack.rows["class"])
    assert "percent_mii" not in review.summaries()[0]
    first, second, third, fourth, *_ = scored_ids(review)
    for cell, name in ((first, "MII"), (second, "mii"), (third, "GV"), (fourth, "MI")):
        set_class(review, cell, name)
    visible = review.summaries()[0]["percent_visible"]
    accept(review, first)
    set_label(review, fourth, "rejected")
    assert review.summaries()[0]["percent_mii"] == pytest.approx(200 / 3)
    set_class(review, fourth, "degenerate")

    review.save(tmp_path / "out")
    sample = open_review(tmp_path / "out").summaries()[0]
    assert [sample[f"percent_{name}"] for name in ("gv", "mi", "mii", "degenerate")] == [25, 0, 50, 25]
    assert sample["percent_visible"] == visible and sample["reviewed"] == 4


def test_a_class_keeps_its_colour_when_others_are_added_or_removed():
    known = append_new_names(SpermSettings().classes, ["reacted", "normal", "tapered"])
    colours = class_colours(known)
    assert len({colours[name] for name in known}) == 5
    later = class_colours(append_new_names([*known[:3], "", "tapered"], ["amorphous"]), ["other"])
    assert later["tapered"] == colours["tapered"] and later["amorphous"] != colours["reacted"]
    assert class_colours(known, ["other"])["other"] == class_colours(known, ["another", "other"])["other"]


def test_classes_are_settings_that_need_no_new_analysis(tmp_path):
    settings = SpermSettings(classes=["Normal", "", "", "Reacted"], tags=["droplet"])
    (tmp_path / "s.toml").write_text(settings.to_toml())
    assert SpermSettings.load(tmp_path / "s.toml").classes == ("normal", "", "", "reacted")
    save(tmp_path / "in/a.png", small_field(1))
    for each in (SpermSettings(), settings):
        analyze_files(tmp_path / "in", tmp_path / "out", each, jobs=1)
    assert open_review(tmp_path / "out").analysis.settings.tags == ("droplet",)
    with pytest.raises(GametesError, match="'a' is there twice"):
        SpermSettings(tags=["a", "A"])
