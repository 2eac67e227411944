//! Reads how a job ended from the coordinator's row, the body of `GET /v1/jobs/{id}`.

use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::Node;
use crate::json::field::members;
use crate::money::{Outcome, Usage};
use crate::network::Network;
use crate::rules::Rules;

pub fn outcome_of(row: &impl Node, job_id: &Hash, network: &Network) -> Result<Outcome> {
    row.require_object("a job row")?;
    let [id, status, claimed_at, vorq] = members(row, ["id", "status", "in_progress_at", "vorq"]);
    if id.hex()? != *job_id {
        return Err(Error::new(Code::WrongJob, "the row is another job's").at(id.name));
    }
    let reason = match &*status.text()? {
        "completed" => {
            let usage = read_usage(vorq.object()?, network);
            return usage.map(Outcome::Completed).map_err(|error| error.at(vorq.name));
        }
        "failed" => return Ok(Outcome::Failed),
        "cancelled" if claimed_at.given().is_none() => return Ok(Outcome::Unclaimed),
        "cancelled" => "the job was cancelled after a claim, and no rule says what that costs",
        _ => "the job has not ended",
    };
    Err(Error::new(Code::NotSettled, reason).at(status.name))
}

fn read_usage(vorq: &impl Node, network: &Network) -> Result<Usage> {
    let [completion, prompt, cached, rate] =
        members(vorq, ["completion_tok", "prompt_tok", "cached_tok", "rate_in_cached"]);
    let mut usage = Usage { completion: completion.count()?, ..Usage::default() };
    if network.rules == Rules::V031 {
        usage.prompt = Some(prompt.count()?);
        usage.cached = cached.count()?;
        usage.rate_in_cached =
            (usage.cached > 0).then(|| rate.usd(network.decimals)).transpose()?;
    }
    Ok(usage)
}
