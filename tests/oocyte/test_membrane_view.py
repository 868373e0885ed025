import numpy as np
import pytest

from napari_gametes.oocyte.segment.membrane import network_view


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-6, 0), (3, 60_000)])
def test_the_membrane_networks_input_is_normalised_as_in_training(gain, offset):
    polar = np.random.default_rng(0).normal(size=(64, 128))
    polar[50:] *= 4
    expected = np.arcsinh((polar - polar[:40].mean()) / polar[:40].std())
    np.testing.assert_allclose(network_view((polar * gain + offset).astype(np.float32)), expected, atol=5e-3)
