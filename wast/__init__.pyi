from .clip import Clip as Clip
from .errors import InputError as InputError
from .forecasters import Forecaster as Forecaster
from .forecasters import Trace as Trace
from .forecasters import list_checkpoints as list_checkpoints
from .forecasters import load as load
from .io import open_source as open_source
from .io import read_clip as read_clip
from .io import write_clip as write_clip
from .losses import HFFL as HFFL
from .models import create_model as create_model
from .models import list_models as list_models
from .models import register_model as register_model
from .ops.inference import for_inference as for_inference
from .ops.wavelet import dwt as dwt
from .ops.wavelet import idwt as idwt

__version__: str
