"""Models that answer a metric's questions, and the gateway that every call to them passes."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
