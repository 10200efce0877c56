"""Everything that a report says about one profile, each part worked out once, when it is first needed."""

from dataclasses import replace
from functools import cached_property

from tbprof.analysis import idle
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.fewer_stacks import with_fewer_stacks
from tbprof.analysis.findings.diagnosis import Diagnosis, diagnose
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.functions import FunctionRow, function_rows
from tbprof.analysis.machine_load import MachineLoad
from tbprof.analysis.merge import with_earlier_totals
from tbprof.analysis.overview import Spent, by_activity
from tbprof.analysis.paths import Paths
from tbprof.analysis.routes import RouteRow, route_rows
from tbprof.analysis.select import Selection, select
from tbprof.analysis.tracing_load import without_tracing_load
from tbprof.analysis.user_code import with_user_packages
from tbprof.analysis.warnings import Caveat, find_warnings
from tbprof.errors import UserError
from tbprof.model import CLOCKS, Profile


class Analysis:
    def __init__(
        self,
        whole: Profile,
        measure: str | None = None,
        selection: Selection | None = None,
        *,
        with_totals: bool = True,
        every_stack: bool = False,
    ) -> None:
        if measure in CLOCKS and measure not in whole.measures:
            raise UserError(f"this profile has no {measure} time. `tbprof {measure}` and `tbprof both` record it.")
        if measure is not None and measure not in whole.measures:
            raise UserError(f"this profile has no measure {measure}. It has: {', '.join(whole.measures)}.")
        self.measure = measure or whole.measures[0]
        self.selection = selection or Selection()
        latest = without_tracing_load(whole)
        tables = with_earlier_totals(latest) if with_totals else latest
        self._has_totals = tables is not latest
        self._latest = latest if self._has_totals else None  # its stacks may take a hundred megabytes
        self._whole = self.profile = idle.with_waits_judged(with_user_packages(with_fewer_stacks(tables)))
        if every_stack or self.selection != Selection():
            # The filter comes first, so that a single route keeps all its stacks.
            judged = replace(tables, user_packages=self._whole.user_packages, idle_shares=self._whole.idle_shares)
            selected = select(judged, self.selection)
            self.profile = selected if every_stack else with_fewer_stacks(selected)

    @cached_property
    def detail(self) -> "Analysis":
        """Without a long run's totals, which lack the single units that findings compare stacks with."""
        return Analysis(self._latest, self.measure, self.selection, with_totals=False) if self._latest else self

    @cached_property
    def functions(self) -> list[FunctionRow]:
        return function_rows(self.profile, self.measure)

    @cached_property
    def activities(self) -> list[Spent]:
        return by_activity(self.profile)

    @cached_property
    def routes(self) -> list[RouteRow]:
        return route_rows(self.profile)

    @cached_property
    def paths(self) -> Paths:
        paths = Paths(self.profile, self.measure)
        if self.profile is not self._whole and self._whole.paths:
            paths.load = MachineLoad(self._whole.paths)  # a filter may leave too little work to tell
        return paths

    @cached_property
    def evidence(self) -> Evidence:
        return self.detail.evidence if self._has_totals else Evidence(self.paths, self.routes, self._whole)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.evidence)

    @property
    def findings(self) -> list[Finding]:
        return self.diagnosis.findings

    @cached_property
    def idle(self) -> idle.Idle:
        return idle.set_aside(self.profile, self.measure)

    @cached_property
    def busy_functions(self) -> list[FunctionRow]:
        return function_rows(self.idle.busy, self.measure) if self.idle.by_label else self.functions

    @cached_property
    def caveats(self) -> list[Caveat]:
        if self.profile is not self._whole:
            return Analysis(self._whole, self.measure, with_totals=False).caveats
        return find_warnings(self.profile, self.measure, self.functions, self.routes)

    @property
    def warnings(self) -> list[str]:
        return [caveat.text for caveat in self.caveats]

    @cached_property
    def total_calls(self) -> int | None:
        counted = self.profile.counts_calls and self.profile.calls
        return sum(row.cost.calls for row in self.functions) if counted else None
