import cv2
import numpy as np
import pytest
from helpers import nearest

from napari_gametes import OocyteSettings, analyze_oocytes
from napari_gametes.oocyte.segment.curvature import stretches, turn_cosines
from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.still import light_from, oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import angle_of, clock_hour, fill, radii_of, star


def body_error(row, cell):
    return np.hypot(*(cell.bodies[0].centre - (row.polar_body_y, row.polar_body_x))) / cell.radius


def test_the_cosine_is_that_of_the_turn():
    """An octagon turns 45 degrees at each corner, and not at all between them."""
    vertices = star(np.zeros(2), np.full(8, 100.0))
    octagon = np.concatenate(
        [
            np.linspace(start, end, 45, endpoint=False)
            for start, end in zip(vertices, np.roll(vertices, -1, 0), strict=True)
        ]
    )
    cosines = turn_cosines(octagon, 10)
    assert cosines[0] == pytest.approx(0.7071, abs=1e-4) and cosines[22] == pytest.approx(1)
    assert OocyteSettings().cosine_threshold == 0.707 and not stretches(cosines, 0.707)
    assert len(stretches(cosines, 0.75)) == 8
    assert turn_cosines(star(np.zeros(2), np.ones(360)), 14) == pytest.approx(np.cos(np.radians(14)))


def test_clock_hours():
    assert [
        clock_hour(float(angle_of(np.array(offset)))) for offset in [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1)]
    ] == [12, 3, 6, 9, 1.5]


@pytest.mark.parametrize("species", ["porcine", "mouse", "human"])
def test_polar_bodies_are_found_where_they_show_and_nowhere_else(species):
    right = []
    for seed in range(40):
        still = oocyte_image(seed, species, polar_body=seed % 2 == 0)
        (row,) = analyze_oocytes(still.image).table.itertuples()
        assert row.diameter_px == pytest.approx(2 * still.cells[0].radius, rel=0.025)
        right.append(row.polar_body is False if seed % 2 else row.polar_body and body_error(row, still.cells[0]) < 0.1)
    assert np.mean(right) >= 0.85  # some simulated bodies are too faint for the eye too


@pytest.mark.parametrize("search", ["curvature", "ring", "auto"])
@pytest.mark.parametrize("segmentation", ["paper", "auto"])
def test_the_membrane_leaves_out_the_polar_body_that_the_silhouette_takes_in(oocyte, search, segmentation):
    result, cell = (
        analyze_oocytes(oocyte.image, settings=OocyteSettings(search=search, segmentation=segmentation)),
        oocyte.cells[0],
    )
    assert body_error(result.table.iloc[0], cell) < 0.08
    assert result.labels[tuple(cell.bodies[0].centre.round().astype(int))] == 0
    assert (
        cv2.pointPolygonTest(result.cells.parts_named(0, "silhouette")[0].points, cell.bodies[0].centre.tolist(), False)
        > 0
    )
    body = result.polar_bodies.iloc[0]
    assert body.top < body.y < body.bottom and body.left < body.x < body.right


def test_auto_never_misses_for_want_of_a_candidate(oocyte):
    for search, finds in (("curvature", False), ("auto", True)):
        assert (
            analyze_oocytes(oocyte.image, settings=OocyteSettings(search=search, cosine_threshold=-1)).table.polar_body[
                0
            ]
            is finds
        )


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
        cell, row = still.cells[0], analyze_oocytes(still.image).table.iloc[0]
        membrane, inner, outer = (
            radii_of(edge, cell.centre, 90).mean() for edge in (cell.membrane, cell.zona_inner, cell.zona_outer)
        )
        errors.append(
            np.abs([row.zona_thickness_px - outer + inner, row.perivitelline_width_px - inner + membrane]) / cell.radius
        )
    assert np.isfinite(errors).mean() > 0.7 and np.nanmedian(errors, 0).max() < 0.025
    within = np.zeros(oocyte.image.shape, np.uint8)
    fill(within, oocyte.cells[0].membrane[None], np.ones(1))
    bare = analyze_oocytes(
        np.where(within, oocyte.image, np.random.default_rng(0).normal(150, 1, within.shape))
    ).table.iloc[0]
    assert np.isnan(bare.zona_thickness_px) and bare.diameter_px > 0


def test_every_cell_is_found_and_a_cut_one_is_not_judged():
    stills = [oocyte_image(seed, "human", shape=(340, 340)) for seed in (1, 4, 5)]
    image = np.hstack([still.image / np.median(still.image) for still in stills])[:, : 680 + 215]
    rows, gaps = nearest(
        table := analyze_oocytes(image).table,
        [still.cells[0].centre + (0, 340 * place) for place, still in enumerate(stills)],
    )
    assert len(table) == 3 and gaps[:2].max() < 3
    assert rows.status.tolist() == ["scored", "scored", "border"] and rows.polar_body[2] is None


def test_other_things_are_no_oocytes():
    rng, canvas = np.random.default_rng(0), Canvas((500, 700))
    dish.paint_well(canvas, rng, np.array([250, 350]), 330)
    dish.paint_bubble(canvas, rng, np.array([170, 250]), 70)
    dish.paint_cumulus_clump(canvas, rng, np.array([350, 330]), 110)
    dish.paint_holding_pipette(canvas, rng, np.array([250, 480]), 0, 80)
    for image in (
        Camera().capture(light_from(canvas), rng),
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


def test_a_drawn_mask_stands_in(oocyte):
    mask = np.zeros(oocyte.image.shape, np.uint8)
    fill(mask, oocyte.cells[0].membrane[None], np.array([7]))
    (row,) = analyze_oocytes(oocyte.image, mask=mask).table.itertuples()
    assert (
        row.label == 7
        and row.area_px == pytest.approx((mask > 0).sum(), rel=0.005)
        and body_error(row, oocyte.cells[0]) < 0.08
    )
