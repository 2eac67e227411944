"""Small versions of the rows of `benches/slow_market.py`, with allowance for the start."""

import pytest

from simulation import markets, simulated
from simulation.markets import SimulatedSite, four_providers


@simulated(**four_providers(1000))
async def test_a_run_keeps_four_providers_claiming(world, tmp_path):
    assert await markets.share_of_market(SimulatedSite(world, tmp_path), 300) > 0.8


@simulated(**four_providers(1000))
async def test_one_plan_uses_one_provider_of_four(world):
    assert await markets.share_by_one_plan(world, 100) < 0.26


@simulated(**four_providers())
async def test_a_run_goes_round_slow_leaving_and_failing_providers(world, tmp_path):
    share, failed = await markets.share_of_troubled_market(SimulatedSite(world, tmp_path), 250)
    assert share > 0.75 and failed < 30


@simulated(**four_providers())
async def test_a_run_stops_early_when_every_job_fails(world, tmp_path):
    assert await markets.jobs_until_a_failing_run_stops(SimulatedSite(world, tmp_path), 300) <= 50


@simulated(**four_providers())
async def test_the_gateway_refuses_no_burst_that_the_market_can_serve(world, tmp_path):
    assert await markets.refusals_in_bursts(SimulatedSite(world, tmp_path), 90) == 0


@simulated(**four_providers())
async def test_a_tenant_does_not_wait_behind_anothers_backlog(world, tmp_path):
    assert await markets.claims_before_a_newcomer(SimulatedSite(world, tmp_path), 200, 2) <= 20


@pytest.mark.parametrize("retry_after", [False, True])
@simulated(storage_limit=200)
async def test_results_are_fetched_at_the_storages_pace(world, tmp_path, retry_after):
    world.sandbox.set(retry_after=retry_after)
    site = SimulatedSite(world, tmp_path)
    answered, refused = await markets.fetches_at_the_storages_limit(site, 600)
    assert answered == 600 and refused < 0.1


@pytest.mark.parametrize(("max_pack", "most"), [(0, 40), (32, 4000 // 32 + 8)])
@simulated(**four_providers())
async def test_packs_of_embeddings_settle_at_the_size_that_works(world, tmp_path, max_pack, most):
    world.sandbox.set(max_pack=max_pack)
    assert await markets.jobs_for_embeddings(SimulatedSite(world, tmp_path), 4000) <= most
