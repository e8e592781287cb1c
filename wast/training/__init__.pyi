from .fitting import FitUpdate as FitUpdate
from .fitting import fit as fit
from .loop import Diverged as Diverged
from .recipe import Recipe as Recipe
from .recipe import read_recipe as read_recipe
from .run import Outcome as Outcome
from .run import train as train
