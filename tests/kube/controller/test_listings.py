import asyncio

from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import ApiError
from hypersweep_operator.kube.listings import Listings
from hypersweep_operator.kube.names import SweepRef


class CountingApi:
    def __init__(self, failures):
        self.listings, self.failures = 0, failures

    async def items(self, path, selector):
        self.listings += 1
        number = self.listings
        await asyncio.sleep(0)
        if number in self.failures:
            raise ApiError(0, "no answer")
        for uid in selector.partition("(")[2].rstrip(")").split(","):
            yield {"metadata": {"labels": {names.UID_LABEL: uid}}, "listing": number}


def list_in_two_waves(api):
    """Five sweeps ask together, and five more once the first request has been sent."""

    async def ask():
        listings = Listings()

        async def of(uid):
            while uid >= 5 and not api.listings:
                await asyncio.sleep(0)
            return await listings.of(api, "pods", SweepRef("team", "sweep", str(uid)))

        return await asyncio.gather(*map(of, range(10)), return_exceptions=True)

    return asyncio.run(ask())


def test_sweeps_that_ask_together_share_a_listing_and_those_that_ask_during_it_share_the_next():
    answers = list_in_two_waves(CountingApi(failures=()))
    seen = [(item["metadata"]["labels"][names.UID_LABEL], item["listing"]) for (item,) in answers]
    assert seen == [(str(uid), 1 + uid // 5) for uid in range(10)]


def test_failed_listing_fails_only_the_sweeps_that_share_it():
    answers = list_in_two_waves(CountingApi(failures=(1,)))
    assert all(isinstance(each, ApiError) for each in answers[:5])
    assert [item["listing"] for (item,) in answers[5:]] == [2] * 5


def test_sweep_that_is_deleted_does_not_take_the_listing_from_the_others():
    async def ask():
        listings, api = Listings(), CountingApi(failures=())
        first, second = (asyncio.create_task(listings.of(api, "pods", SweepRef("team", "s", uid))) for uid in "ab")
        await asyncio.sleep(0)
        first.cancel()
        return await second

    assert [item["listing"] for item in asyncio.run(ask())] == [1]
