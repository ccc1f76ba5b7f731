"""The ways to find anomalies. Loads no numeric library, so that help stays quick."""

from enum import StrEnum


class Method(StrEnum):
    COMBINED = "combined"
    PAPER = "paper"
