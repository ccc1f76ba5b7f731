"""The examples in the docstrings run, and give what they show."""

import doctest
import importlib

import pytest

from tests.support import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "epf_cli").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed
