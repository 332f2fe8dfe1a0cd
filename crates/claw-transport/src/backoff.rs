//! How long to wait before trying again.

use std::time::Duration;

/// Exponential backoff with jitter.
///
/// Each wait is twice the one before, up to a ceiling. It is then shortened by up to half at random, so that clients
/// do not all retry at the same moment.
///
/// ```
/// use std::time::Duration;
///
/// use claw_transport::Backoff;
///
/// let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
/// assert!(backoff.next_wait() <= Duration::from_secs(1));
/// assert!(backoff.next_wait() >= Duration::from_secs(1));
/// ```
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
    next: Duration,
}

impl Backoff {
    /// Creates a backoff whose waits start at `first` and never exceed `ceiling`.
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        let first = first.min(ceiling);
        Self { first, ceiling, next: first }
    }

    /// Returns how long to wait after a failure, and doubles the next wait.
    pub fn next_wait(&mut self) -> Duration {
        let half = self.next / 2;
        self.next = self.next.saturating_mul(2).min(self.ceiling);
        half + half.mul_f64(fastrand::f64())
    }

    /// Goes back to the first wait. Call it after a success.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_ceiling_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        for _ in 0..2 {
            for longest in [1, 2, 4, 5, 5].map(Duration::from_secs) {
                assert!((longest / 2..=longest).contains(&backoff.next_wait()));
            }
            backoff.reset();
        }
    }
}
