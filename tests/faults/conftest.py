import pytest

from support.pools import PROCESS_POOLS, Pool


@pytest.fixture
def make_pool(managed, pool_kind):
    def make(workers, **options):
        pool = Pool(pool_kind, workers, **options)
        managed(pool.executor)
        return pool

    return make


@pytest.fixture
def pool_gate(request, pool_kind):
    return request.getfixturevalue("process_gate" if pool_kind in PROCESS_POOLS else "gate")
