import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name


def test_a_grey_batch_equals_single_images_with_a_blank_second_channel():
    network = current_weights_name("sperm-outline")
    images = np.random.default_rng(0).normal(size=(53, 32, 64))
    one_by_one = [run_network(network, np.array([[image, np.zeros_like(image)]]))[0] for image in images]
    np.testing.assert_allclose(run_network(network, images), one_by_one, atol=1e-4)
