"""A vendor as a model: for each hour, its newest forecast of the last 24 hours."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from epf_cli.data.availability import IssueTime
from epf_cli.data.column import Floats
from epf_cli.data.vendors import VendorRun, current_runs
from epf_cli.data.view import View, vendor_names, vendor_runs
from epf_cli.market import clock
from epf_cli.models.base import Fit, Model, Parameters, Plan
from epf_cli.models.table import unknown_model


class VendorParameters(Parameters):
    vendor: str


@dataclass(frozen=True, kw_only=True)
class VendorPlan(Plan):
    issue_time: IssueTime
    """Past days ask the vendor at the same minute as today, so its record has forecasts of the same age."""
    runs: Sequence[VendorRun] = field(repr=False)
    """Those that had been issued by today's issue time."""
    digest: bytes
    """Stands for the runs in the keys under which results are stored."""


class Vendor(Model):
    parameter_type = VendorParameters
    least_history_days = 7
    reads_only_prices = True
    parameters: VendorParameters
    plan: VendorPlan

    def select(self, view: View) -> VendorPlan:
        name, timezone = self.parameters.vendor, view.market.timezone
        if name not in vendor_names(view):
            raise unknown_model(name, vendor_names(view))
        wall, runs = clock.local(view.issued, timezone), vendor_runs(view, name)
        issue_time = IssueTime((view.first_day - wall.date()).days, wall.time(), timezone)
        return VendorPlan("vendor", issue_time=issue_time, runs=runs, digest=runs[-1].digest if runs else b"")

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        return self._quarters(view, days).mean(axis=1)

    def quarter_shape(self, view: View, days: int, hourly: Floats) -> Floats:
        return np.nan_to_num(self._quarters(view, days) - hourly[:, None])

    def input_warnings(self, view: View) -> list[str]:
        newest = self._current(view)[-1:]
        return [run.warning(self.parameters.vendor, view.market.timezone) for run in newest if run.doubt]

    def _current(self, view: View) -> Sequence[VendorRun]:
        return current_runs(self.plan.runs, self.plan.issue_time.moment(view.first_day), view.market.timezone)

    def _quarters(self, view: View, days: int) -> Floats:
        hours = view.horizon(days)
        quarters = np.full((len(hours), 4), np.nan)
        for run in self._current(view):
            newer = run.at(hours)
            quarters = np.where(np.isnan(newer).any(axis=1, keepdims=True), quarters, newer)
        return quarters
