"""What has happened in a sandbox, for a test to hold its own books against."""

import json
import urllib.request
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

from .book import Book
from .catalogue import MODELS
from .wire import Json


class WalletRecord(NamedTuple):
    """Atomic amounts. `paid` is for jobs that have ended, and `locked` for claimed ones."""

    usdc: int
    balance: int
    reserved: int
    locked: int
    paid: int
    deposits: int
    deposit_fees: int


class JobRecord(NamedTuple):
    """`marks` are the first 200 characters of each text that the job asked about."""

    owner: str
    model: str
    status: str
    provider: int
    charge: int
    fee: int
    gas_fee: int
    marks: tuple[str, ...]

    @property
    def paid(self) -> int:
        return self.charge + self.fee + self.gas_fee

    @property
    def claimed(self) -> bool:
        return self.provider != 0

    @property
    def mark(self) -> str | None:
        return self.marks[0] if self.marks else None


@dataclass(frozen=True)
class Report:
    """Addresses and job ids are in lower case. `requests` counts by method and route."""

    wallets: dict[str, WalletRecord]
    jobs: dict[str, JobRecord]
    requests: Counter[str]
    faults: Counter[str]
    most_in_flight: int

    @classmethod
    def from_wire(cls, body: Json) -> Self:
        wallets = {key: WalletRecord(**each) for key, each in body["wallets"].items()}
        jobs = {
            key: JobRecord(**each | {"marks": tuple(each["marks"])})
            for key, each in body["jobs"].items()
        }
        most = body["most_in_flight"]
        return cls(wallets, jobs, Counter(body["requests"]), Counter(body["faults"]), most)

    def paid(self, address: str) -> int:
        """What a wallet has paid for jobs, in atomic units. Deposit fees are not in it."""
        wallet = self.wallets.get(address.lower())
        return wallet.paid if wallet else 0

    @property
    def runs(self) -> Counter[str]:
        """How often each text was in a job that a provider claimed."""
        return Counter(mark for job in self.jobs.values() if job.claimed for mark in job.marks)

    @property
    def answered(self) -> Counter[str]:
        """How often each text was in a job that completed."""
        completed = (job for job in self.jobs.values() if job.status == "completed")
        return Counter(mark for job in completed for mark in job.marks)


def report_body(book: Book, requests: Counter[str], with_jobs: bool) -> Json:
    wallets = {
        address: {name: getattr(wallet, name) for name in WalletRecord._fields}
        for address, wallet in book.wallets.items()
    }
    jobs = {
        job.job_id: JobRecord(
            job.owner,
            MODELS[job.terms.model_id].name,
            job.status,
            job.provider,
            job.charge,
            job.fee,
            job.gas_paid,
            job.marks,
        )._asdict()
        for job in (book.jobs.values() if with_jobs else ())
    }
    counts = {"requests": dict(requests), "faults": dict(book.faults)}
    return {"wallets": wallets, "jobs": jobs, **counts, "most_in_flight": book.most_in_flight}


def read_report(url: str, jobs: bool = True) -> Report:
    """The report of a sandbox in another process. `jobs=False` leaves out the list of jobs."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/sandbox/report?jobs={int(jobs)}", timeout=600) as answer:
        return Report.from_wire(json.load(answer))
