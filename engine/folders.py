"""Where results and caches live. KBENCH_HOME moves both."""

import os
from pathlib import Path

import platformdirs


def data() -> Path:
    home = os.environ.get("KBENCH_HOME")
    return Path(home).expanduser().absolute() if home else platformdirs.user_data_path("kbench")


def cache() -> Path:
    return data() / "cache" if os.environ.get("KBENCH_HOME") else platformdirs.user_cache_path("kbench")
