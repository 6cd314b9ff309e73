"""attnlab: a laboratory for Transformers written from scratch."""

__version__ = "0.1.0"
