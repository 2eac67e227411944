//! Reads how a job ended from any row that the coordinator writes about it.

use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::Node;
use crate::json::field::{Field, members};
use crate::money::{Outcome, Usage};
use crate::network::Network;
use crate::rules::Rules;

const RUNNING: &str = "the job has not ended";
const NO_RULE: &str = "the job ended in a way for which no rule gives a price";

/// Takes a job (`GET /v1/jobs/{id}`), a row of `GET /evm/jobs`, or a batch's output or error row.
pub fn outcome_of(row: &impl Node, job_id: &Hash, network: &Network) -> Result<Outcome> {
    row.require_object("a job row")?;
    let reader = RowReader { job_id, network };
    match row.fields(["status", "state", "response", "error"]) {
        [None, Some(_), ..] => reader.listed(row),
        [None, None, response, error] if response.is_some() || error.is_some() => reader.line(row),
        _ => reader.job(row),
    }
}

struct RowReader<'a> {
    job_id: &'a Hash,
    network: &'a Network,
}

impl RowReader<'_> {
    fn job<N: Node>(&self, row: &N) -> Result<Outcome> {
        let [id, status, claimed_at, vorq] =
            members(row, ["id", "status", "in_progress_at", "vorq"]);
        self.require_ours(&id)?;
        match &*status.text()? {
            "completed" => within(&vorq, |vorq| self.completed(vorq)),
            "failed" if vorq.given().is_none() => Ok(Outcome::FAILED),
            "failed" => within(&vorq, |vorq| self.failed(vorq)),
            "cancelled" if claimed_at.given().is_none() => Ok(Outcome::Unclaimed),
            "queued" | "in_progress" => Err(not_settled(&status, RUNNING)),
            _ => Err(not_settled(&status, NO_RULE)),
        }
    }

    /// A flat row, whose `state` and `ended_because` are the job registry's numbers.
    fn listed(&self, row: &impl Node) -> Result<Outcome> {
        let [id, state, cause, claimed_at] =
            members(row, ["job_id", "state", "ended_because", "claimed_at"]);
        self.require_ours(&id)?;
        match state.int(0..=3_u8)? {
            0 | 1 => Err(not_settled(&state, RUNNING)),
            2 => self.completed(row),
            _ => match cause.u32()? {
                // The provider gave up, or missed its window.
                3 | 4 => self.failed(row),
                // The owner cancelled, or the order expired.
                2 | 5 if claimed_at.given().is_none() || claimed_at.u64()? == 0 => {
                    Ok(Outcome::Unclaimed)
                }
                _ => Err(not_settled(&cause, NO_RULE)),
            },
        }
    }

    /// A row of a batch's output or error file. One for a skipped line names no job.
    fn line<N: Node>(&self, row: &N) -> Result<Outcome> {
        let [error, vorq] = members(row, ["error", "vorq"]);
        let [id] = vorq.object()?.fields(["job_id"]);
        let skipped = error.given().is_some() && id.as_ref().is_some_and(Node::is_null);
        if !skipped {
            self.require_ours(&Field::new("job_id", id)).map_err(|error| error.at(vorq.name))?;
        }
        if error.given().is_none() {
            return within(&vorq, |vorq| self.completed(vorq));
        }
        within(&error, |error| {
            let [code] = members(error, ["code"]);
            let reason = match &*code.text()? {
                "expired" | "reclaim" => "the batch closed first, and the job may yet be charged",
                "DuplicateJob" | "duplicate_job_id" => "the same order was sent before",
                _ if skipped => return Ok(Outcome::Unclaimed),
                "cancelled" | "insufficient_funds" | "insufficient_payment" => {
                    return Ok(Outcome::Unclaimed);
                }
                "provider_fail" => return Ok(Outcome::FAILED),
                _ => NO_RULE,
            };
            Err(not_settled(&code, &format!("{reason}: settle from GET /v1/jobs/{{id}}")))
        })
    }

    fn require_ours(&self, id: &Field<'_, impl Node>) -> Result<()> {
        if id.hex()? == *self.job_id {
            return Ok(());
        }
        Err(Error::new(Code::WrongJob, "the row is another job's").at(id.name))
    }

    fn completed(&self, counts: &impl Node) -> Result<Outcome> {
        let [completion, prompt, cached, rate, fee, gas_fee] = members(
            counts,
            ["completion_tok", "prompt_tok", "cached_tok", "rate_in_cached", "fee", "gas_fee"],
        );
        let mut usage = Usage { completion: completion.count()?, ..Usage::default() };
        if self.network.rules == Rules::V031 {
            usage.prompt = Some(prompt.count()?);
            usage.cached = cached.count()?;
            usage.rate_in_cached =
                (usage.cached > 0).then(|| rate.usd(self.network.decimals)).transpose()?;
        }
        let (fee, gas_fee) = (self.stated(&fee)?, self.stated(&gas_fee)?);
        Ok(Outcome::Claimed { usage: Some(usage), fee, gas_fee })
    }

    fn failed(&self, counts: &impl Node) -> Result<Outcome> {
        let [gas_fee] = members(counts, ["gas_fee"]);
        Ok(Outcome::Claimed { usage: None, fee: None, gas_fee: self.stated(&gas_fee)? })
    }

    fn stated(&self, fee: &Field<'_, impl Node>) -> Result<Option<u128>> {
        fee.given().map(|fee| fee.usd(self.network.decimals)).transpose()
    }
}

fn within<N: Node>(
    object: &Field<'_, N>,
    read: impl FnOnce(&N) -> Result<Outcome>,
) -> Result<Outcome> {
    read(object.object()?).map_err(|error| error.at(object.name))
}

fn not_settled(field: &Field<'_, impl Node>, reason: &str) -> Error {
    Error::new(Code::NotSettled, reason).at(field.name)
}
