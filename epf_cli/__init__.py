"""Day-ahead electricity price forecasts for the next seven days."""

__version__ = "0.1.0"
