"""Every guarantee holds on two gateways and two workers, through each kind of loss."""

import pytest

from tests.gateway.cluster.chaos import play


@pytest.mark.timeout(400)
async def test_one_round_of_every_fault(tmp_path, postgres, database, temporal):
    verdict = await play(tmp_path, postgres, database, temporal, seed=1, rounds=1)
    assert verdict.violations == []
    assert verdict.counts["kills"] == 2
