"""Fiji's ROI sets. ImageJ puts the centre of the first pixel at (0.5, 0.5), and counts slices from 1."""

import numpy as np
import pytest
import roifile
import tifffile
from helpers import read
from skimage.measure import points_in_poly

from napari_gametes import (
    GametesError,
    OocyteSettings,
    SpermSettings,
    analyze_files,
    analyze_sample,
    analyze_sperm,
    export_rois,
)
from napari_gametes.analyses import WORKFLOWS
from napari_gametes.io.axes import apply_orientation
from napari_gametes.oocyte.bodies import NO_POLAR_BODY
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.study.opening import open_review
from napari_gametes.study.stills.labelling import set_label


@pytest.fixture(scope="module")
def small():
    return sperm_field(1, (240, 320), heads=4, touching=0, margin=30)


def pixels_in(roi, shape):
    """As ImageJ fills a polygon: the pixels whose centres it holds."""
    centres = np.indices(shape).reshape(2, -1).T[:, ::-1] + 0.5
    return points_in_poly(centres, roi.coordinates()).reshape(shape)


def assert_outline(rois, labels, within):
    """Each true head has a ROI near its centre. Debris has ROIs too."""
    centres = np.array([np.argwhere(pixels_in(roi, labels.shape)).mean(axis=0) for roi in rois])
    for label in range(1, labels.max() + 1):
        assert np.abs(centres - np.argwhere(labels == label).mean(axis=0)).max(axis=1).min() < within


def test_a_roi_covers_the_mask_pixels_of_its_label(small, tmp_path):
    result = analyze_sperm(small.image, mask=small.labels)
    (path,) = export_rois(result, tmp_path / "RoiSet.zip")
    rois = roifile.roiread(path)
    assert_outline(rois, small.labels, within=0.15)
    for roi in rois:
        wrong = pixels_in(roi, small.labels.shape) != (small.labels == int(roi.name))
        assert wrong.sum() < 0.03 * (small.labels == int(roi.name)).sum()
        assert (roi.roitype, roi.position) == (roifile.ROI_TYPE.POLYGON, 0)


def test_a_sample_of_arrays_is_a_stack(small, tmp_path):
    export_rois(analyze_sample([np.zeros_like(small.image), small.image]), tmp_path / "a.zip")
    assert {(roi.position, roi.name[1:]) for roi in roifile.roiread(tmp_path / "a.zip")} == {(2, " frame 1")}


@pytest.mark.parametrize(
    ("axes", "shape", "position"),
    [("TYX", (3,), (3, 0, 0)), ("TCYX", (3, 2), (0, 1, 3)), ("TZYX", (2, 3), (0, 3, 2)), ("CYX", (2,), (0, 0, 0))],
)
def test_a_roi_has_its_slice_and_frame(small, tmp_path, axes, shape, position):
    pixels = np.full((*shape, *small.image.shape), np.median(small.image), small.image.dtype)
    pixels.reshape(-1, *small.image.shape)[-1] = small.image
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": axes})
    analyze_files(tmp_path / "a.tif", tmp_path / "out", SpermSettings(channel=1 if "C" in axes else None))
    rois = roifile.roiread(*export_rois(tmp_path / "out", tmp_path / "rois"))
    assert {(roi.position, roi.z_position, roi.t_position) for roi in rois} == {position}


@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_rois_match_a_rotated_tiff_as_it_is_stored(small, tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", small.image, extratags=[(274, "H", 1, orientation)])
    analyze_files(tmp_path / "a.tif", tmp_path / "out", SpermSettings())
    rois = roifile.roiread(*export_rois(tmp_path / "out", tmp_path / "rois"))
    assert_outline(rois, small.labels, within=1)
    # The mask shows half a pixel's error, which the finder's own error would hide.
    as_stored = np.zeros(small.image.shape, int)
    indices = apply_orientation(np.arange(as_stored.size).reshape(as_stored.shape), orientation)
    as_stored.flat[indices] = tifffile.imread(tmp_path / "out/masks/a.tif.tif")
    assert_outline(rois, as_stored, within=0.25)


def test_rois_match_a_tiff_whose_pixels_are_not_square(small, tmp_path):
    halved = small.image.reshape(240, 160, 2).mean(axis=2).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", halved, imagej=True, resolution=(2.5, 5), metadata={"unit": "um"})
    analyze_files(tmp_path / "a.tif", tmp_path / "out", SpermSettings())
    rois = roifile.roiread(*export_rois(tmp_path / "out", tmp_path / "rois"))
    for roi in rois:
        roi.subpixel_coordinates[:, 0] *= 2
    assert_outline(rois, small.labels, within=1)
    # Half a pixel's error would move them all one way, which the finder's own errors do not.
    centres = np.array([np.argwhere(pixels_in(roi, small.labels.shape)).mean(axis=0) for roi in rois])
    offsets = [min(centres - head.centre, key=np.linalg.norm) for head in small.heads]
    assert np.abs(np.mean(offsets, axis=0)).max() < 0.25


def test_the_command_applies_corrections_and_needs_overwrite_to_replace_files(gametes, dish, tmp_path):
    analyze_files(dish, out := tmp_path / "out", OocyteSettings())
    review = open_review(out, WORKFLOWS)
    set_label(review, 2, NO_POLAR_BODY)
    set_label(review, 3, "rejected")
    assert gametes("rois", out, "--out", tmp_path / "rois")[0] == 0
    sets = [roifile.roiread(tmp_path / f"rois/{number}.png.RoiSet.zip") for number in range(4)]
    assert [[roi.name for roi in rois] for rois in sets] == [["1", "1 polar body 1"], ["1"], ["1"], ["1"]]
    assert "status: rejected" in sets[2][0].props
    body = read(out, "polar_bodies").iloc[0]
    assert sets[0][1].coordinates().min(axis=0) == pytest.approx((body.left + 0.5, body.top + 0.5), abs=0.01)

    (edited := tmp_path / "rois/3.png.RoiSet.zip").write_text("mine")
    status, output = gametes("rois", out, "--out", tmp_path / "rois")
    assert status == 2 and "exists already" in output and edited.read_text() == "mine"
    assert gametes("rois", out, "--out", tmp_path / "rois", "--overwrite")[0] == 0 and roifile.roiread(edited)


def test_invalid_exports_are_explained(small, dish, tmp_path):
    with pytest.raises(GametesError, match="no results folder"):
        export_rois(dish, tmp_path / "rois")
    with pytest.raises(GametesError, match=r"\.zip"):
        export_rois(analyze_sperm(small.image), tmp_path / "rois")
    assert export_rois(analyze_sperm(np.zeros((50, 50))), tmp_path / "none.zip") == []
