import psutil
import pytest

from tests.support.waiting import wait_for
from workbench_core import InputError
from workbench_core.client.service import Service


def test_the_service_answers_and_comes_back_after_a_crash(small):
    service = Service()
    try:
        answer = service.ask("shapes", small)
        assert answer["main"]["figures"]["conv1"][:2] == [[16, 14, 14], 400]
        with pytest.raises(InputError, match="not on this machine"):
            service.ask("tricks", small.with_values({"train.device": "abacus"}))
        process = psutil.Process(service._child.pid)
        process.kill()
        wait_for(lambda: not service._child.alive)
        assert service.ask("shapes", small) == answer
    finally:
        service.close()
