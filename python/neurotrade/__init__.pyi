from . import optimize as optimize
from .market import indicators as indicators
from .market import synthetic as synthetic
from .market.bars import Bars as Bars
from .runtime.cpu import get_threads as get_threads
from .runtime.cpu import set_threads as set_threads
from .runtime.errors import InputError as InputError
from .runtime.errors import NeurotradeWarning as NeurotradeWarning
