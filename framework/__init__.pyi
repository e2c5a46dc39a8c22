from .arrays import Array as Array
from .arrays import Indices as Indices
from .arrays import finite_array as finite_array
from .threads import compiled as compiled
from .threads import in_chunks as in_chunks
from .threads import single_threaded as single_threaded
from .solvers.result import ConvergenceWarning as ConvergenceWarning
