"""Start Analyse, training, Batch, Track and Live, and close the viewer: close_mid_run.py STUDY CROPS SCRATCH"""

import shutil
import sys
import threading
import time
from pathlib import Path


def main(study, crops, scratch):
    import napari
    import numpy as np
    from qtpy.QtCore import QTimer

    sys.path.append(str(Path(__file__).parents[1]))
    from camera import camera_showing

    from napari_gametes.oocyte.simulate.still import oocyte_image
    from napari_gametes.study import user_data

    user_data.user_data_path = lambda *_, **__: scratch / "user"
    image = np.asarray(oocyte_image(3).image)
    for number in range(100):
        shutil.copytree(study, scratch / "many" / str(number))

    def frames():
        while True:
            time.sleep(0.05)
            yield image

    viewer = napari.Viewer()
    viewer.add_image(np.broadcast_to(image, (100_000, *image.shape)))
    names = ["Oocyte", "Sperm heads", "Batch", "Oocyte tracking", "Live camera"]
    widgets = [viewer.window.add_plugin_dock_widget("napari-gametes", name, tabify=True)[1] for name in names]
    analysis, training, batch, track, live = widgets
    batch.images.value = scratch / "many"
    batch.out.value = scratch / "out"
    batch.jobs.setValue(2)
    live.core = camera_showing(frames(), image.shape)
    batch.run()
    while not any((scratch / "out").rglob("*.npz")):  # wait until the worker processes are running
        time.sleep(0.1)
    analysis.run()
    track.run()
    live.start()
    while not live._newest:
        time.sleep(0.1)
    training.training.train_on_folder(crops / "train")
    print(f"closing while {sum(thread.name == 'gametes' for thread in threading.enumerate())} are at work")
    QTimer.singleShot(0, viewer.close)
    napari.run()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
