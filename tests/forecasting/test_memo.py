"""Saved work is reused only while all that it depends on stays the same."""

import os
import shutil
import sys

import numpy as np
import pytest

import epf_cli
from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.forecasting.memo import SavedMemo, code_version
from tests.models import chronos_stand_in
from tests.support import ROOT, prices


@pytest.fixture
def is_reused(tmp_path):
    """Whether a new process finds what the last call saved."""

    def ask():
        code_version.cache_clear()
        computed = []
        memo = SavedMemo(Store(Cache(tmp_path / "cache")))
        memo.recall("key", lambda: computed.append(True) or {"values": np.ones(1)})
        return not computed

    yield ask
    code_version.cache_clear()


def test_another_version_of_a_library(is_reused, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    (tmp_path / "lightgbm-4.5.dist-info").mkdir()
    assert (is_reused(), is_reused()) == (False, True)
    (tmp_path / "lightgbm-4.5.dist-info").rename(tmp_path / "lightgbm-4.6.dist-info")
    assert not is_reused()


def test_refitted_constants(is_reused, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "epf_cli/forecasting", tmp_path / "package/forecasting")
    monkeypatch.setattr(epf_cli, "__file__", str(tmp_path / "package/__init__.py"))
    assert (is_reused(), is_reused()) == (False, True)
    (tmp_path / "package/forecasting/constants.json").write_text("{}")
    assert not is_reused()


def test_other_code_for_unpacking_outlooks(is_reused, tmp_path, monkeypatch):
    (tmp_path / "package/cache").mkdir(parents=True)
    monkeypatch.setattr(epf_cli, "__file__", str(tmp_path / "package/__init__.py"))
    assert (is_reused(), is_reused()) == (False, True)
    (tmp_path / "package/cache/outlook_months.py").write_text("changed = True")
    assert not is_reused()


def test_other_weights_in_the_same_folder(epf, tmp_path, monkeypatch):
    pipeline, weights = chronos_stand_in.install(monkeypatch), tmp_path / "weights/model.safetensors"
    weights.parent.mkdir()
    weights.write_bytes(b"old")
    epf.add(prices("2024-09-01", "2024-10-01"))
    (epf.cache / "epf.toml").write_text(
        '[tuned.DE.chronos2]\nchosen_on_prices_before = 2024-01-01T00:00:00Z\nsettings.weights = "weights"'
    )

    def runs():
        epf("forecast", "--model", "chronos2", "--issued", "latest")
        return len(pipeline.tasks)

    assert (runs(), runs()) == (1, 1)
    weights.write_bytes(b"new")
    os.utime(weights, (0, 0))
    assert runs() == 2
