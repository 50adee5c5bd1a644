"""What a bandit is doing. The console is made of these."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from belated.analysis import arms, features, findings, history, summary_cache
from belated.analysis.delays import DelayReport, Delays
from belated.analysis.lift import cache as lift_cache
from belated.analysis.lift.report import LiftReport, explain
from belated.analysis.summary import Summary
from belated.api.bodies import respond, service_of
from belated.api.routes.bandits import Name
from belated.domain.settings import Settings
from belated.store.reports import summaries

router = APIRouter(prefix="/bandits/{name}", tags=["Insights"])


class Findings(TypedDict):
    findings: list[findings.Finding]


@router.get("/arms", response_model=arms.ArmReport)
async def get_arms(request: Request, name: Name) -> Response:
    """The arms shown most, and what each has earned on the traffic that it was given."""
    return await _from_summary(request, name, arms.report)


@router.get("/history", response_model=history.History)
async def get_history(request: Request, name: Name) -> Response:
    """Reward and the arms' shares over time."""
    return await _from_summary(request, name, history.report)


@router.get("/delays", response_model=DelayReport)
async def get_delays(request: Request, name: Name) -> Response:
    """How long rewards take, what is still pending, and what a shorter window would lose."""
    return await _from_summary(request, name, lambda *known: Delays(*known).report())


@router.get("/features", response_model=features.FeatureReport)
async def get_features(request: Request, name: Name) -> Response:
    """Which features the model leans on, and which arm it prefers for whom."""
    service = service_of(request)
    bandit = await service.bandits.require(name)
    scorer = (await service.models.get(bandit, wait=True)).scorer
    recent = await service.database.reading(
        lambda db: list(summaries.recent_decisions(db, bandit.id, features.DECISIONS_EXAMINED))
    )
    return respond(await service.offloader.run_report(lambda: features.report(scorer, recent)))


@router.get("/findings", response_model=Findings)
async def get_findings(request: Request, name: Name) -> Response:
    """What looks wrong, and what to do about it."""
    service = service_of(request)
    bandit = await service.bandits.require(name)
    found = await service.database.reading(lambda db: findings.diagnose(db, bandit, service.config))
    return respond({"findings": found})


@router.get("/lift", response_model=LiftReport)
async def get_lift(request: Request, name: Name) -> Response:
    """Whether it earns more than its control group, and how much."""
    service = service_of(request)
    bandit = await service.bandits.require(name)
    lift = await service.offloader.run_report(lambda: lift_cache.current(service.database, bandit))
    return respond(explain(lift, bandit))


async def _from_summary(
    request: Request, name: str, report: Callable[[Summary, Settings], object]
) -> Response:
    service = service_of(request)
    bandit = await service.bandits.require(name)

    def work() -> object:
        return report(summary_cache.current(service.database, bandit), bandit.settings)

    return respond(await service.offloader.run_report(work))
