//! The fees that orders are priced with, and the most that one of them may lock.

use crate::error::{Code, Error, Result};
use crate::money::{Amount, Fees, usd};

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub fees: Fees,
    pub max_amount: Option<u128>,
}

impl Budget {
    /// What an order with this cap locks, if that is allowed.
    pub fn amount(&self, cap: Amount, decimals: u8) -> Result<Amount> {
        let amount = self.fees.quote(cap).amount();
        let most = Amount::from(self.max_amount.unwrap_or(u128::MAX));
        if amount <= most {
            return Ok(amount);
        }
        let [amount, most] = [amount, most].map(|sum| usd::format(sum, decimals));
        let reason = format!("the order would lock ${amount}, and max_amount is ${most}");
        Err(Error::new(Code::OverMaxAmount, reason))
    }
}
