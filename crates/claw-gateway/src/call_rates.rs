//! Limits how often each webhook starts a turn.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use crate::lock;

/// The most calls of one webhook in one [`PERIOD`], on one node.
pub(crate) const MAX_CALLS: u32 = 30;
pub(crate) const PERIOD: Duration = Duration::from_secs(60);

/// When the current period of each webhook began, and how many calls it has had.
#[derive(Default)]
pub(crate) struct CallRates(Mutex<HashMap<String, (Instant, u32)>>);

impl CallRates {
    /// Counts a call of the webhook `name`, and returns whether it is within the limit.
    pub(crate) fn admit(&self, name: &str) -> bool {
        let mut periods = lock(&self.0);
        periods.retain(|_, (began, _)| began.elapsed() < PERIOD);
        let (_, calls) = periods.entry(name.to_owned()).or_insert((Instant::now(), 0));
        *calls = calls.saturating_add(1);
        *calls <= MAX_CALLS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_refused_until_its_period_ends_and_costs_no_other_webhook() {
        let rates = CallRates::default();
        assert_eq!((0..100).filter(|_| rates.admit("ci")).count(), MAX_CALLS as usize);
        assert!(rates.admit("deploy"));
        tokio::time::advance(PERIOD).await;
        assert!(rates.admit("ci"));
    }
}
