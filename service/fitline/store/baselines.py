"""A stored model, with what is known of the rows that it was trained on."""

from fitline.errors import BadInput, NotFound
from fitline.inference.hashing import Hashes
from fitline.inference.reference_rows import Rows, max_reference_rows
from fitline.learning.data.baseline import Baseline, example_hashes
from fitline.learning.plan import job_data
from fitline.learning.request import TrainingRequest
from fitline.store import datasets
from fitline.store.loading import load_predictor, load_reference_rows
from fitline.store.models import StoredModel
from fitline.store.store import Store


def load_baseline(store: Store, model: StoredModel) -> Baseline:
    predictor, reference = load_predictor(store, model), load_reference_rows(store, model)
    hashes = reference.training_hashes
    if hashes is None:
        hashes = _recovered_hashes(store, model, reference.sample)
    return Baseline(predictor, hashes)


def _recovered_hashes(store: Store, model: StoredModel, sample: Rows) -> Hashes:
    """For a model that was stored without them: from its sample, or else from its datasets."""
    request = TrainingRequest.model_validate(model.provenance.request, extra="ignore")
    refit = request.test if request.test and request.test.refit else None
    if refit is None and len(sample.target) < max_reference_rows(len(model.features)):
        return example_hashes(sample.matrix, sample.target)
    try:
        table = datasets.load(store, datasets.get(store, model.dataset))
        test_id = refit.dataset if refit else None
        test = datasets.load(store, datasets.get(store, test_id)) if test_id else None
    except NotFound:
        raise BadInput(
            "baseline_rows_unknown",
            f"baseline: the dataset of {model.id} is deleted, so the rows that it was trained on "
            "cannot be kept out of the comparison. Score both models on new rows with a batch.",
        ) from None
    same_split = TrainingRequest(
        regressor="mean",
        target=model.target,
        features=[feature.name for feature in model.features],
        **request.model_dump(include={"cv", "test", "seed"}),
    )
    data = job_data(same_split, table, test)[0]
    return example_hashes(data.matrix[: data.fitted_count], data.target[: data.fitted_count])
