from .api import analyze_files as analyze_files
from .api import export_rois as export_rois
from .api import to_layers as to_layers
from .core.errors import GametesError as GametesError
from .io.images import open_frames as open_frames
from .oocyte.api import analyze_oocytes as analyze_oocytes
from .oocyte.classify.training import evaluate_oocyte_model as evaluate_oocyte_model
from .oocyte.classify.training import train_oocyte_model as train_oocyte_model
from .oocyte.settings import OocyteSettings as OocyteSettings
from .oocyte.track.camera import open_camera as open_camera
from .oocyte.track.live import track_live as track_live
from .oocyte.track.run import track_file as track_file
from .oocyte.track.tracker import track_oocytes as track_oocytes
from .protocols import export_protocol as export_protocol
from .protocols import import_protocol as import_protocol
from .protocols import load_protocol as load_protocol
from .protocols import protocol_names as protocol_names
from .sperm.api import analyze_sample as analyze_sample
from .sperm.api import analyze_sperm as analyze_sperm
from .sperm.classify.training import evaluate_sperm_model as evaluate_sperm_model
from .sperm.classify.training import train_sperm_model as train_sperm_model
from .sperm.settings import SpermSettings as SpermSettings
from .sperm.teach.marks import FinderScore as FinderScore
from .sperm.teach.teaching import evaluate_finder as evaluate_finder
from .sperm.teach.teaching import teach_finder as teach_finder
from .study.export import export_model as export_model

__version__: str
