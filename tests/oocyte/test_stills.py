import cv2
import numpy as np
import pytest
from helpers import nearest

from napari_gametes import OocyteSettings, analyze_oocytes
from napari_gametes.oocyte.oocytes import SILHOUETTE
from napari_gametes.oocyte.pipettes import Pipette
from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.glass import Holder, paint_holding_pipette
from napari_gametes.oocyte.simulate.still import oocyte_image, shade_to_light
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import angle_of, clock_hour, fill_polygons, radii_of


def body_error(row, cell):
    return np.hypot(*(cell.bodies[0].centre - (row.polar_body_y, row.polar_body_x))) / cell.radius


@pytest.mark.parametrize(("offset", "hour"), [((-1, 0), 12), ((0, 1), 3), ((1, 0), 6), ((0, -1), 9), ((-1, 1), 1.5)])
def test_clock_hours(offset, hour):
    assert clock_hour(float(angle_of(np.array(offset)))) == hour


@pytest.mark.parametrize("species", ["porcine", "mouse", "human"])
def test_polar_bodies_are_found_where_they_are_visible_and_nowhere_else(species):
    right, diameter_errors = [], []
    for seed in range(40):
        shows_body = seed % 2 == 0
        still = oocyte_image(seed, species, polar_body=shows_body)
        (row,) = analyze_oocytes(still.image).table.itertuples()
        diameter_errors.append(abs(row.diameter_px / (2 * still.cells[0].radius) - 1))
        if shows_body:
            right.append(body_error(row, still.cells[0]) < 0.1)
        else:
            right.append(row.polar_body is False)
    assert np.mean(diameter_errors) < 0.008 and max(diameter_errors) < 0.03
    assert np.mean(right) >= 0.85  # some simulated bodies are too faint for the eye too


@pytest.mark.parametrize("search", ["curvature", "ring", "auto"])
@pytest.mark.parametrize("segmentation", ["paper", "auto"])
def test_the_membrane_excludes_the_polar_body_and_the_silhouette_includes_it(oocyte, search, segmentation):
    result = analyze_oocytes(oocyte.image, settings=OocyteSettings(search=search, segmentation=segmentation))
    cell = oocyte.cells[0]
    assert body_error(result.table.iloc[0], cell) < 0.08
    assert result.labels[tuple(cell.bodies[0].centre.round().astype(int))] == 0
    (silhouette,) = result.cells.parts_named(0, SILHOUETTE)
    assert cv2.pointPolygonTest(silhouette.points, cell.bodies[0].centre.tolist(), measureDist=False) > 0
    body = result.polar_bodies.iloc[0]
    assert body.top < body.y < body.bottom
    assert body.left < body.x < body.right


@pytest.mark.parametrize(("search", "finds"), [("curvature", False), ("auto", True)])
def test_the_auto_search_finds_a_body_that_the_cosine_rule_does_not_propose(oocyte, search, finds):
    result = analyze_oocytes(oocyte.image, settings=OocyteSettings(search=search, cosine_threshold=-1))
    assert result.table.polar_body[0] is finds


@pytest.mark.parametrize(("factor", "turns"), [(0.3, 0), (0.7, 1), (2, 2), (5.5, 3)])
def test_magnification_rotation_and_bit_depth_do_not_matter(oocyte, factor, turns):
    before = analyze_oocytes(oocyte.image, pixel_size=0.6).table.iloc[0]
    resized = cv2.resize(
        oocyte.image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )
    (after,) = analyze_oocytes(
        np.rot90(resized, -turns).astype(np.uint16) * 16, pixel_size=0.6 / factor
    ).table.itertuples()
    assert after.diameter_um == pytest.approx(before.diameter_um, rel=0.02)
    assert (after.clock - before.clock - 3 * turns + 6) % 12 - 6 == pytest.approx(0, abs=0.12)


def test_the_zona_is_measured_where_it_can_be_seen(oocyte):
    errors = []
    for seed in range(10):
        still = oocyte_image(seed, "human")
        cell = still.cells[0]
        row = analyze_oocytes(still.image).table.iloc[0]
        membrane, inner, outer = (
            radii_of(edge, cell.centre, 90).mean() for edge in (cell.membrane, cell.zona_inner, cell.zona_outer)
        )
        errors.append(
            np.abs([row.zona_thickness_px - outer + inner, row.perivitelline_width_px - inner + membrane]) / cell.radius
        )
    assert np.isfinite(errors).mean() > 0.7
    assert np.nanmedian(errors, 0).max() < 0.025
    within = np.zeros(oocyte.image.shape, np.uint8)
    fill_polygons(within, oocyte.cells[0].membrane[None], np.ones(1))
    bare = analyze_oocytes(
        np.where(within, oocyte.image, np.random.default_rng(0).normal(150, 1, within.shape))
    ).table.iloc[0]
    assert np.isnan(bare.zona_thickness_px)
    assert bare.diameter_px > 0


def test_every_cell_is_found_and_one_at_the_border_is_not_scored():
    stills = [oocyte_image(seed, "human", shape=(340, 340)) for seed in (1, 4, 5)]
    image = np.hstack([still.image / np.median(still.image) for still in stills])[:, : 680 + 215]
    table = analyze_oocytes(image).table
    rows, gaps = nearest(table, [still.cells[0].centre + (0, 340 * place) for place, still in enumerate(stills)])
    assert len(table) == 3
    assert gaps[:2].max() < 3
    assert rows.status.tolist() == ["scored", "scored", "border"]
    assert rows.polar_body[2] is None


def test_other_objects_are_not_detected_as_oocytes():
    rng = np.random.default_rng(0)
    canvas = Canvas((500, 700))
    dish.paint_well(canvas, rng, np.array([250, 350]), 330)
    dish.paint_bubble(canvas, rng, np.array([170, 250]), 70)
    dish.paint_cumulus_clump(canvas, rng, np.array([350, 330]), 110)
    paint_holding_pipette(canvas, rng, Pipette("holding", np.array([250, 480]), 0), Holder.random(rng, 80), 80)
    for image in (
        Camera().capture(shade_to_light(canvas), rng),
        sperm_field(0).image,
        np.full((300, 300), 0.4),
        np.full((99, 99), np.nan),
        rng.random((300, 400)),
    ):
        assert analyze_oocytes(image).table.empty
    assert analyze_oocytes(np.ones((300, 300)), settings=OocyteSettings(segmentation="paper")).table.empty


def test_real_sperm_fields_have_no_oocytes(real_images):
    for folder in real_images.glob("sperm-*/images"):
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        for path in files[:3]:
            image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
            assert analyze_oocytes(image).table.empty, path


def test_a_mask_replaces_the_segmentation(oocyte):
    mask = np.zeros(oocyte.image.shape, np.uint8)
    fill_polygons(mask, oocyte.cells[0].membrane[None], np.array([7]))
    (row,) = analyze_oocytes(oocyte.image, mask=mask).table.itertuples()
    assert row.label == 7
    assert row.area_px == pytest.approx((mask > 0).sum(), rel=0.005)
    assert body_error(row, oocyte.cells[0]) < 0.08
