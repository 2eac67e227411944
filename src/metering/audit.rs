//! Adds up each worker's reports beside what its text explains, and flags those far above it.

use std::collections::{BTreeMap, BTreeSet};

use super::charge::positive;
use super::{Allowance, Yardstick};
use crate::error::{Error, Result};
use crate::json::field::Field;
use crate::json::{Node, View};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worker {
    Number(i64),
    Name(String),
}

impl Worker {
    pub fn read(worker: &Field<'_, impl Node>) -> Result<Self> {
        worker.read("a string that is not empty, or an integer", |node| match node.view() {
            View::Int(number) => Some(Self::Number(number)),
            View::Str(name) if !name.is_empty() => Some(Self::Name(name.into())),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub threshold: f64,
    pub recount_threshold: f64,
    pub min_replies: u32,
    /// The models whose reports may count reasoning that is not returned.
    pub hides_reasoning: BTreeSet<String>,
    /// The models whose reports are held against a recount.
    pub recounted: BTreeSet<String>,
}

impl Settings {
    /// With no model that hides its reasoning, and none that is recounted.
    pub fn read<N: Node>(
        threshold: &Field<'_, N>,
        min_replies: &Field<'_, N>,
        recount_threshold: &Field<'_, N>,
    ) -> Result<Self> {
        Ok(Self {
            threshold: positive(threshold, 1.5)?,
            min_replies: min_replies.given().map_or(Ok(10), |field| field.int(2..=u32::MAX))?,
            recount_threshold: positive(recount_threshold, 1.02)?,
            hides_reasoning: BTreeSet::new(),
            recounted: BTreeSet::new(),
        })
    }

    fn threshold_of(&self, yardstick: Yardstick) -> f64 {
        match yardstick {
            Yardstick::Allowance => self.threshold,
            Yardstick::Recount => self.recount_threshold,
        }
    }
}

/// Whose replies a tally adds up. The two yardsticks are kept apart, since the slack in an
/// allowance would hide what a recount shows.
pub type Subject = (Worker, Yardstick);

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

    /// The tally as a sentence.
    pub fn evidence(&self, yardstick: Yardstick) -> String {
        let Self { replies, reported, allowance, hidden, excused, .. } = self;
        let reasoning = match hidden {
            0 => String::new(),
            _ => format!(" ({hidden} of them reasoning that was not returned, {excused} excused)"),
        };
        let source = if yardstick == Yardstick::Recount { "recount" } else { "text" };
        format!(
            "reported {reported} tokens{reasoning} in {replies} replies whose {source} explains \
             {allowance}: a ratio of {:.2} without its worst reply",
            self.ratio()
        )
    }
}

#[derive(Clone, Debug)]
pub struct Auditor {
    pub settings: Settings,
    tallies: BTreeMap<Subject, Tally>,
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
        let subject = (worker, allowance.yardstick);
        let Some(reported) = report.map(u64::from) else {
            return self.add(subject, Tally { unreported: 1, ..Tally::default() });
        };
        let hides = model.is_some_and(|model| self.settings.hides_reasoning.contains(model));
        let hidden = match reasoning {
            Some(count) => reported.min(count.into()).saturating_sub(allowance.reasoning),
            None if hides => reported.saturating_sub(allowance.tokens + allowance.margin),
            None => 0,
        };
        let excused = if hides { hidden } else { 0 };
        let claimed = reported - excused;
        let allowance = claimed.clamp(allowance.tokens, allowance.tokens + allowance.margin);
        let worst = Some((claimed, allowance));
        let one = Tally { replies: 1, unreported: 0, reported, allowance, hidden, excused, worst };
        self.add(subject, one);
    }

    /// The result is the same in whatever order tallies are added.
    pub fn add(&mut self, subject: Subject, more: Tally) {
        let threshold = self.settings.threshold_of(subject.1);
        let tally = self.tallies.entry(subject).or_default();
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

    /// Adds all that `other` has recorded. `None` stands for this auditor itself.
    pub fn merge(&mut self, other: Option<Self>) -> Result<()> {
        let refusal = || Error::field("other", "must be another auditor with the same settings");
        let other = other.filter(|other| other.settings == self.settings).ok_or_else(refusal)?;
        other.tallies.into_iter().for_each(|(subject, tally)| self.add(subject, tally));
        Ok(())
    }

    /// In the order of the workers.
    pub fn tallies(&self) -> Vec<(Subject, Tally)> {
        self.tallies.iter().map(|(subject, tally)| (subject.clone(), *tally)).collect()
    }

    /// The highest ratio first, and each worker once.
    pub fn flagged(&self) -> Vec<(Subject, Tally)> {
        let (settings, mut flags, mut seen) = (&self.settings, self.tallies(), BTreeSet::new());
        flags.retain(|((_, yardstick), tally)| {
            tally.replies >= u64::from(settings.min_replies)
                && tally.ratio() > settings.threshold_of(*yardstick)
        });
        flags.sort_by(|(_, a), (_, b)| b.ratio().total_cmp(&a.ratio()));
        flags.retain(|((worker, _), _)| seen.insert(worker.clone()));
        flags
    }
}
