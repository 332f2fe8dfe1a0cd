//! The hooks that a gateway gives its engine, and the lifetime of their programs.

use std::sync::{Arc, Mutex, Weak};

use claw_protocol::hook::Hook;
use claw_tools::hook::{HookSettings, ProgramHook};
use futures::future::join_all;

use crate::lock;

pub(crate) struct Hooks {
    /// The hooks that were given to the builder.
    from_builder: Vec<Arc<dyn Hook>>,
    /// The programs that are running. The engine and its turns own them, so a program that a reload has removed ends
    /// with the last turn that uses it.
    programs: Mutex<Vec<Weak<ProgramHook>>>,
}

impl Hooks {
    pub(crate) fn new(from_builder: Vec<Arc<dyn Hook>>) -> Self {
        Self { from_builder, programs: Mutex::default() }
    }

    /// Returns the builder's hooks and then the `configured` ones. A program is started unless it is running with the
    /// same settings already.
    pub(crate) fn start(&self, configured: &[HookSettings]) -> Vec<Arc<dyn Hook>> {
        let mut programs = lock(&self.programs);
        programs.retain(|program| program.strong_count() > 0);
        let mut hooks = self.from_builder.clone();
        for settings in configured {
            let mut running = programs.iter().filter_map(Weak::upgrade);
            let unchanged = running.find(|program| program.settings() == settings);
            hooks.push(unchanged.unwrap_or_else(|| {
                let program = Arc::new(ProgramHook::start(settings.clone()));
                programs.push(Arc::downgrade(&program));
                program
            }));
        }
        hooks
    }

    /// Stops every program, and waits until all are gone.
    pub(crate) async fn stop(&self) {
        let running: Vec<_> = lock(&self.programs).iter().filter_map(Weak::upgrade).collect();
        join_all(running.iter().map(|program| program.stop())).await;
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::hook::HookEvent;

    use super::*;

    struct Own;

    impl Hook for Own {}

    #[tokio::test]
    async fn own_hooks_come_first_and_a_program_lasts_as_long_as_its_users() {
        let hooks = Hooks::new(vec![Arc::new(Own)]);
        let settings = |name| HookSettings::new(name, "/nonexistent/hook", [HookEvent::Message]);
        let before = hooks.start(&[settings("kept"), settings("removed")]);
        let names: Vec<_> = before.iter().map(|hook| hook.name()).collect();
        assert_eq!(names, ["Own", "kept", "removed"]);

        let after = hooks.start(&[settings("kept")]);
        assert!(Arc::ptr_eq(&before[1], &after[1]));
        let removed = Arc::downgrade(&before[2]);
        drop(before);
        assert!(removed.upgrade().is_none());
    }
}
