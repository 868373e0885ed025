"""The charts on a sample's page."""

from xml.etree import ElementTree

import numpy as np
import pytest

from napari_gametes.study.report.svg import Chart, charts_as_svg


@pytest.mark.parametrize("ends", [(0, 1), (-3.2, 47), (0.013, 0.019), (1200, 98_000)], ids=str)
def test_a_dot_lies_at_the_tick_that_names_its_value(ends):
    chart = Chart((400, 200), "x", ends, "y", (0, 1))
    ticks = [each for each in ElementTree.fromstring(charts_as_svg([chart])).iter("text") if each.get("dy") == "1.25em"]
    values = [float(tick.text) for tick in ticks]
    assert 2 <= len(values) <= 7 and ends[0] <= min(values) and max(values) <= ends[1]
    chart.dots((value, 0.5, "red") for value in values)
    dots = ElementTree.fromstring(charts_as_svg([chart])).iter("circle")
    places = [float(dot.get("cx")) for dot in dots]
    assert places == [float(tick.get("x")) for tick in ticks] and (np.diff(places) > 0).all()


def test_a_title_stays_text():
    chart = Chart((400, 200), "<script> & co", (0, 1), "y", (0, 1))
    assert "<script> & co" in ElementTree.fromstring(charts_as_svg([chart])).itertext()
