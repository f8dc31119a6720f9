"""Infer what each term is in its context."""

import lazy_loader

# Names load on first use, so that importing the package, or asking for --help, imports no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
