//! Adds up each worker's reports beside what its text explains, and flags those far above it.

use std::collections::{BTreeMap, BTreeSet};

use super::Allowance;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worker {
    Number(i64),
    Name(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub threshold: f64,
    pub min_replies: u32,
    /// The models whose reports may count reasoning that is not returned.
    pub hides_reasoning: BTreeSet<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { threshold: 1.5, min_replies: 10, hides_reasoning: BTreeSet::new() }
    }
}

/// A worker's sums, over the `replies` that came with a usable report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub replies: u64,
    pub unreported: u64,
    pub reported: u64,
    pub allowance: u64,
    /// Reported reasoning that was not returned, and the part of it that is not held against it.
    pub hidden: u64,
    pub excused: u64,
    /// The unexcused report and the allowance of the reply that is furthest over the threshold.
    pub worst: Option<(u64, u64)>,
}

impl Tally {
    /// Unexcused reports ÷ allowance. The worst reply is left out, so that one never flags a worker.
    pub fn ratio(&self) -> f64 {
        let (claimed, allowed) = self.worst.unwrap_or_default();
        let claims = self.reported.saturating_sub(self.excused).saturating_sub(claimed);
        match self.allowance.saturating_sub(allowed) {
            0 => 0.0,
            allowance => claims as f64 / allowance as f64,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Auditor {
    pub settings: Settings,
    tallies: BTreeMap<Worker, Tally>,
}

impl Auditor {
    pub fn new(settings: Settings) -> Self {
        Self { settings, tallies: BTreeMap::new() }
    }

    /// `reasoning` is the part of `report` that the worker says was reasoning.
    pub fn record(
        &mut self,
        worker: Worker,
        allowance: Allowance,
        report: Option<u32>,
        reasoning: Option<u32>,
        model: Option<&str>,
    ) {
        let Some(reported) = report.map(u64::from) else {
            return self.add(worker, Tally { unreported: 1, ..Tally::default() });
        };
        let hides = model.is_some_and(|model| self.settings.hides_reasoning.contains(model));
        let hidden = match reasoning {
            Some(count) => reported.min(count.into()).saturating_sub(allowance.reasoning),
            None if hides => reported.saturating_sub(allowance.tokens),
            None => 0,
        };
        let excused = if hides { hidden } else { 0 };
        let allowance = allowance.tokens;
        let worst = Some((reported - excused, allowance));
        let one = Tally { replies: 1, unreported: 0, reported, allowance, hidden, excused, worst };
        self.add(worker, one);
    }

    /// The result is the same in whatever order tallies are added.
    pub fn add(&mut self, worker: Worker, more: Tally) {
        let threshold = self.settings.threshold;
        let tally = self.tallies.entry(worker).or_default();
        for (sum, part) in [
            (&mut tally.replies, more.replies),
            (&mut tally.unreported, more.unreported),
            (&mut tally.reported, more.reported),
            (&mut tally.allowance, more.allowance),
            (&mut tally.hidden, more.hidden),
            (&mut tally.excused, more.excused),
        ] {
            *sum = sum.saturating_add(part);
        }
        let excess = |(claimed, allowed): (u64, u64)| claimed as f64 - threshold * allowed as f64;
        let candidates = tally.worst.into_iter().chain(more.worst);
        tally.worst = candidates.max_by(|&a, &b| excess(a).total_cmp(&excess(b)).then(a.cmp(&b)));
    }

    /// In the order of the workers.
    pub fn tallies(&self) -> Vec<(Worker, Tally)> {
        self.select(|_| true)
    }

    /// The highest ratio first.
    pub fn flagged(&self) -> Vec<(Worker, Tally)> {
        let Settings { threshold, min_replies, .. } = self.settings;
        let mut flags =
            self.select(|t| t.replies >= u64::from(min_replies) && t.ratio() > threshold);
        flags.sort_by(|(_, a), (_, b)| b.ratio().total_cmp(&a.ratio()));
        flags
    }

    fn select(&self, keep: impl Fn(&Tally) -> bool) -> Vec<(Worker, Tally)> {
        let kept = self.tallies.iter().filter(|(_, tally)| keep(tally));
        kept.map(|(worker, tally)| (worker.clone(), *tally)).collect()
    }
}
