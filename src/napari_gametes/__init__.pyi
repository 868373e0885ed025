from .batch.run import analyze_files as analyze_files
from .batch.track import track_file as track_file
from .errors import GametesError as GametesError
from .io.images import open_frames as open_frames
from .layers.results import to_layers as to_layers
from .live import open_camera as open_camera
from .live import track_live as track_live
from .oocyte.analysis import analyze_oocytes as analyze_oocytes
from .oocyte.settings import OocyteSettings as OocyteSettings
from .oocyte.tracking import track_oocytes as track_oocytes
from .oocyte.training import evaluate_oocyte_model as evaluate_oocyte_model
from .oocyte.training import train_oocyte_model as train_oocyte_model
from .sperm.analysis import analyze_sample as analyze_sample
from .sperm.analysis import analyze_sperm as analyze_sperm
from .sperm.settings import SpermSettings as SpermSettings
from .sperm.training import evaluate_sperm_model as evaluate_sperm_model
from .sperm.training import train_sperm_model as train_sperm_model

__version__: str
