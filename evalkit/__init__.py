"""Evaluate generative-AI output inside Jupyter, with any judge."""

from lazy_loader import attach_stub

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each loads on first use, so that importing evalkit costs nothing.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
