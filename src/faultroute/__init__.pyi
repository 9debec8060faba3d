from .graph.faults import Faults as Faults
from .graph.network import Network as Network
from .support.errors import InputError as InputError
