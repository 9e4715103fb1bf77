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


def list_for_ten_sweeps(api):
    async def ask():
        listings = Listings()
        asked = (listings.of(api, "pods", SweepRef("team", "sweep", str(uid))) for uid in range(10))
        return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(ask())


def test_sweeps_that_ask_during_a_listing_share_the_next():
    answers = list_for_ten_sweeps(CountingApi(failures=()))
    seen = [(item["metadata"]["labels"][names.UID_LABEL], item["listing"]) for (item,) in answers]
    assert seen == [("0", 1), *((str(uid), 2) for uid in range(1, 10))]


def test_failed_listing_fails_only_the_sweep_that_sent_it():
    answers = list_for_ten_sweeps(CountingApi(failures=(2,)))
    assert isinstance(answers[1], ApiError)
    assert [item["listing"] for (item,) in answers[2:]] == [3] * 8
