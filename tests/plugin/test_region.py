import numpy as np
import pytest
from helpers import cells_of

CORNERS = np.array([[50, 50], [50, 600], [500, 600], [500, 50]])


def heads_in(field, is_inside):
    return sum(bool(is_inside(*head.centre)) for head in field.heads)


def found(widget):
    return cells_of(widget.review).query("status != 'debris'")


@pytest.mark.parametrize("chooser", ["region", "mask"])
def test_a_rectangle_limits_the_analysis_wherever_it_is_chosen(viewer, open_widget, press, field, chooser):
    viewer.add_image(field.image, scale=(2, 2))
    widget = open_widget("Sperm heads")
    getattr(widget, chooser).value = viewer.add_shapes([2 * CORNERS], shape_type="rectangle")
    press(widget, widget.run_button)
    assert len(found(widget)) == heads_in(field, lambda y, x: 50 < y < 500 and 50 < x < 600) > 3
    assert ("taken as the region" in widget.task.message.text()) == (chooser == "mask")


def test_an_ellipse_is_a_region_and_is_refused_as_one_cells_mask(viewer, open_widget, press, field, notifications):
    viewer.add_image(field.image)
    widget = open_widget("Sperm heads")
    widget.mask.value = ellipse = viewer.add_shapes([CORNERS], shape_type="ellipse")
    press(widget, widget.run_button)
    assert "under Region" in " ".join([*notifications(), widget.task.message.text()]) and widget.panel.sync is None
    widget.mask.value = None
    widget.region.value = ellipse
    press(widget, widget.run_button)
    assert len(found(widget)) == heads_in(field, lambda y, x: np.hypot((y - 275) / 225, (x - 325) / 275) < 1) > 3
