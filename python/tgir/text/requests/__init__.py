"""Reads a request as the public words it, in English, German or French, by rules alone."""

from tgir.text.requests.parser import ParsedRequest, parse
from tgir.text.requests.periods import TypedPeriod

__all__ = ["ParsedRequest", "TypedPeriod", "parse"]
