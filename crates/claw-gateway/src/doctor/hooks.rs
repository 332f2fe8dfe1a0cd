//! Checks that the hooks' programs exist and start.

use std::time::Duration;

use claw_tools::hook::{HookSettings, ProgramHook};

use super::{Finding, program};

/// How long a program has to keep running for its start to count as a success.
const PROBE_DURATION: Duration = Duration::from_secs(2);

/// Starts the program and stops it again. It is sent no event, so it has nothing to act on.
pub(super) async fn check(hook: &HookSettings) -> Finding {
    if let Some(finding) = missing(hook) {
        return finding;
    }
    match ProgramHook::probe(hook, PROBE_DURATION).await {
        Ok(()) => Finding::ok(subject(hook), "its program starts and keeps running"),
        Err(error) => {
            let remedy = "run its command by hand in its folder; it should wait for input, and print nothing";
            Finding::failure(subject(hook), error, remedy)
        }
    }
}

/// Returns a finding if the hook's folder or program does not exist.
pub(super) fn missing(hook: &HookSettings) -> Option<Finding> {
    let problem = program::what_is_missing(&hook.command, hook.cwd.as_deref(), &hook.env)?;
    let remedy =
        "`command` takes a name on PATH, or a path such as ./hook.sh; its arguments go in `args`";
    Some(Finding::failure(subject(hook), problem, remedy))
}

fn subject(hook: &HookSettings) -> String {
    format!("hook {}", hook.name)
}
