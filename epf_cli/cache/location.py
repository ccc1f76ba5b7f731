"""Where the cache is. Loads no numeric library, so that a command can check its options first."""

import os
from pathlib import Path

from platformdirs import user_data_path


def cache_path(path: Path | str | None) -> Path:
    """The given folder, or else the one in `EPF_CACHE`, or else the system's folder for users' data."""
    path = path or os.environ.get("EPF_CACHE")
    return Path(path).expanduser() if path else user_data_path("epf", appauthor=False)
