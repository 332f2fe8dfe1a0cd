//! The functions that a program has asked to be told of the engine's reports.

use std::panic::{AssertUnwindSafe, catch_unwind};

use claw_agent::Report;

type Observer = Box<dyn Fn(&Report<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers(Vec<Observer>);

impl Observers {
    pub(crate) fn add(&mut self, observer: impl Fn(&Report<'_>) + Send + Sync + 'static) {
        self.0.push(Box::new(observer));
    }

    /// Calls each observer. One that panics must not cost the message that the report is about.
    pub(crate) fn tell(&self, report: &Report<'_>) {
        for observer in &self.0 {
            if catch_unwind(AssertUnwindSafe(|| observer(report))).is_err() {
                tracing::error!("an observer panicked, and has missed one report");
            }
        }
    }
}
