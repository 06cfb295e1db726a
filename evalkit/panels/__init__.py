"""The workbench, and its panels singly. Whatever a click does here, a line of Python does too."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
