"""When links and switches fail, which network and which routing keep delivering?"""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, because importing Numba is slow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
