from typing import Annotated

from fastapi import APIRouter, Path

from fitline.api.service import REF_FORMS, PagingDep, ServiceDep
from fitline.api.serving import predicting
from fitline.api.serving.forecasting import as_forecaster
from fitline.inference.series.backtests import SeriesErrors, series_errors, worst_first
from fitline.store.rows import Page, by_offset

router = APIRouter(tags=["Forecasts"])

ForecastRef = Annotated[str, Path(description=REF_FORMS, examples=["visitors"])]


@router.get("/models/{ref}/series")
async def list_series(
    service: ServiceDep, ref: ForecastRef, paging: PagingDep
) -> Page[SeriesErrors]:
    """Each series' errors in the backtests, the worst MASE first."""
    predictor = as_forecaster(await predicting.load(service, ref))

    def fetch(start: int, count: int) -> list[SeriesErrors]:
        indices = worst_first(predictor)[start : start + count]
        return [series_errors(predictor, index) for index in indices]

    return await service.pools.run("picture", by_offset, paging, fetch, is_small=True)
