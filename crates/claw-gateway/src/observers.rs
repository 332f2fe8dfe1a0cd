//! The functions that a program has asked to be told of the engine's reports.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use claw_agent::Report;

type Observer = Box<dyn Fn(&Report<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers(Vec<Observer>);

impl Observers {
    pub(crate) fn add(&mut self, observer: impl Fn(&Report<'_>) + Send + Sync + 'static) {
        self.0.push(Box::new(observer));
    }

    /// Calls each observer. A panic is passed on once all have been called, so that the engine records it and shows it
    /// in health.
    pub(crate) fn tell(&self, report: &Report<'_>) {
        let mut first_panic = None;
        for observer in &self.0 {
            let result = catch_unwind(AssertUnwindSafe(|| observer(report)));
            first_panic = first_panic.or(result.err());
        }
        if let Some(panic) = first_panic {
            resume_unwind(panic);
        }
    }
}
