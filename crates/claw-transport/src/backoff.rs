//! How long to wait before trying again.

use std::time::Duration;

/// Waits that double up to a ceiling. Each is cut by up to half at random, so that clients do not retry in step.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
    next: Duration,
}

impl Backoff {
    /// Waits that start at `first` and never exceed `ceiling`.
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        let first = first.min(ceiling);
        Self { first, ceiling, next: first }
    }

    /// Returns the wait after one more failure.
    pub fn next_wait(&mut self) -> Duration {
        let half = self.next / 2;
        self.next = self.next.saturating_mul(2).min(self.ceiling);
        half + half.mul_f64(fastrand::f64())
    }

    /// Starts over, after a success.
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
            for most in [1, 2, 4, 5, 5].map(Duration::from_secs) {
                assert!((most / 2..=most).contains(&backoff.next_wait()));
            }
            backoff.reset();
        }
    }
}
