import pytest

from support.faces import PROCESS_FACES, Pool


@pytest.fixture
def make_pool(managed, face):
    def make(workers, **options):
        pool = Pool(face, workers, **options)
        managed(pool.executor)
        return pool

    return make


@pytest.fixture
def face_gate(request, face):
    return request.getfixturevalue("process_gate" if face in PROCESS_FACES else "gate")
