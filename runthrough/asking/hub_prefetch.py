"""Reads, many at a time, what the rules will then read one by one."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Deployment, NamedModel
from runthrough.check.rules.hub.asking import files_of
from runthrough.check.rules.hub.missing_mtp_layer import uses_own_layer
from runthrough.models.drafts import has_mtp_layer, method_of, misfit

CONNECTIONS = 8


def prefetch(analyses: Iterable[PageAnalysis]) -> None:
    """Errors are left in the futures. The rules meet each again, and report it."""
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        for analysis in analyses:
            for world in analysis.worlds:
                for model in world.named_models:
                    pool.submit(_read_config, analysis, model)
                for deployment in world.deployments:
                    pool.submit(_read_draft, analysis, deployment)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, nothing more is asked.


def _read_config(analysis: PageAnalysis, model: NamedModel) -> None:
    files_of(analysis, model).config()


def _read_draft(analysis: PageAnalysis, deployment: Deployment) -> None:
    target = files_of(analysis, deployment.target)
    if uses_own_layer(deployment):
        method_of(target)
        has_mtp_layer(target)
    elif deployment.draft and deployment.drafter:
        misfit(target, files_of(analysis, deployment.drafter), deployment.draft.method)
