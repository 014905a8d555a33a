import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from benchmarks.harness import wait_until

from fitline.errors import BadInput, Conflict, Notice
from fitline.learning.results import Candidate, Failure
from fitline.store import jobs, queue, workers
from fitline.store.errors import QueueFull
from fitline.store.jobs import NewJob
from fitline.store.queue import LeaseLost, Result, Step
from fitline.store.rows import Paging

pytestmark = pytest.mark.database

TROUBLE = Failure(code="trouble", detail="Trouble.")


@pytest.fixture
def forgetful(store, new_store):
    """The same store, as a worker whose leases lapse at once sees it."""
    return new_store(lease_s=1e-9)


def enqueue(store, estimated_s=1.0, key=None, **request):
    return jobs.enqueue(store, NewJob("train", request, estimated_s), key)


def scored(key, loss):
    return Candidate(key=key, regressor="ridge", params={}, loss=loss)


def claim_when_free(store):
    return wait_until(lambda: queue.claim(store), timeout_s=5, every_s=0.002)


def test_competing_workers_each_get_different_jobs(store, new_store):
    ids = [enqueue(store).id for _ in range(30)]

    def drain(own):
        return [job.id for job in iter(lambda: queue.claim(own), None)]

    with ThreadPoolExecutor(4) as threads:
        claimed = list(threads.map(drain, [new_store() for _ in range(4)]))
    assert sorted(id_ for each in claimed for id_ in each) == sorted(ids)


def test_the_oldest_job_goes_first_and_the_shortest_passes(store):
    long, _, short = (enqueue(store, seconds).id for seconds in (900, 4, 2))
    assert queue.claim(store, longest_s=1) is None
    assert queue.claim(store, longest_s=5).id == short
    assert queue.claim(store).id == long


def test_a_queued_job_knows_its_position_and_whether_a_worker_is_alive(store):
    ids = [enqueue(store).id for _ in range(4)]
    queue.claim(store)
    jobs.cancel(store, ids[2])
    listed = jobs.page(store, Paging()).items[::-1]
    assert [job.queue_position for job in listed] == [None, 1, None, 2]
    assert [job.warnings for job in listed] == [[], [jobs.NO_WORKER], [], [jobs.NO_WORKER]]
    workers.report_alive(store, "worker", for_s=60)
    last = enqueue(store)
    assert (last.queue_position, last.warnings) == (3, [])


def test_jobs_that_are_queued_together_cannot_give_a_name_two_targets(store, new_store):
    def submit(target):
        with suppress(Conflict):
            jobs.enqueue(new_store(), NewJob("train", {"target": target}, 1, name="shared"))
            return target

    with ThreadPoolExecutor(4) as threads:
        accepted = list(filter(None, threads.map(submit, ["price", "area"] * 4)))
    assert accepted == [accepted[0]] * 4


def test_a_worker_past_its_lease_can_write_nothing(store, forgetful):
    id_ = enqueue(store).id
    late, current = queue.claim(forgetful), claim_when_free(store)
    for write in (
        lambda: queue.renew(store, late, Step(1, 1, [scored("late", 0)])),
        lambda: queue.succeed(store, late, Result(result={"by": "late"})),
        lambda: queue.fail(store, late, TROUBLE),
        lambda: queue.hand_back(store, late),
    ):
        with pytest.raises(LeaseLost):
            write()
    queue.succeed(store, current, Result(result={"by": "current"}))
    assert jobs.get(store, id_).result == {"by": "current"}
    assert jobs.candidates(store, id_) == []


def test_a_cancelled_job_stays_cancelled(store):
    enqueue(store)
    job = queue.claim(store)
    jobs.cancel(store, job.id)
    with pytest.raises(LeaseLost):
        queue.succeed(store, job, Result())
    assert jobs.get(store, job.id).status == "cancelled"


def test_the_third_crash_fails_a_job(store):
    id_ = enqueue(store).id
    statuses = []
    for _ in range(3):
        queue.retry(store, queue.claim(store), TROUBLE, None, crashed=True)
        statuses.append(jobs.get(store, id_).status)
    assert statuses == ["queued", "queued", "failed"]


def test_the_tenth_lost_lease_fails_a_job(store, forgetful):
    id_ = enqueue(store).id
    wait_until(lambda: not queue.claim(forgetful) and jobs.get(store, id_).has_ended, 5, 0.002)
    job = jobs.get(store, id_)
    assert (job.attempt, job.error.code) == (11, "worker_lost")


def test_handing_back_costs_a_job_nothing(store):
    enqueue(store)
    for _ in range(12):
        queue.hand_back(store, queue.claim(store))
    assert queue.claim(store).attempt == 13


def test_candidates_are_replaced_by_key_and_listed_best_first(store):
    enqueue(store)
    job = queue.claim(store)
    queue.renew(store, job, Step(3, 4, [scored("a", 1), scored("b", None), scored("c", 2)]))
    queue.renew(store, job, Step(4, 4, [scored("a", 9), scored("a", 3)]))
    tried = [(each.key, each.loss) for each in jobs.candidates(store, job.id)]
    assert tried == [("c", 2), ("a", 3), ("b", None)]


def test_values_that_postgres_dislikes_are_stored(store):
    enqueue(store, target="a\0b")
    job = queue.claim(store)
    notice = Notice(code="odd", detail="a\0b")
    queue.succeed(store, job, Result(result={"r2": math.nan, "top": math.inf}, warnings=[notice]))
    job = jobs.get(store, job.id)
    assert (job.result, job.warnings) == ({"r2": None, "top": None}, [notice])


def test_one_idempotency_key_makes_one_job(store, new_store):
    with ThreadPoolExecutor(4) as threads:
        made = threads.map(lambda own: enqueue(own, key="k").id, [new_store() for _ in range(4)])
        assert len(set(made)) == 1
    with pytest.raises(BadInput, match="another request"):
        enqueue(store, key="k", target="other")


def test_a_full_queue_refuses_new_jobs_but_not_a_retry(store, new_store):
    small = new_store(max_queued_jobs=1)
    first = enqueue(small, key="k")
    with pytest.raises(QueueFull):
        enqueue(small)
    assert enqueue(small, key="k").id == first.id
    queue.claim(store)
    assert enqueue(small).status == "queued"
