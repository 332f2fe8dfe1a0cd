//! Raises the limit on open files. Each running turn holds a socket or two, and macOS starts a process at 256.
//!
//! Commands and MCP servers inherit the raised limit. That does not harm one that uses `select()`, which takes only
//! descriptors below 1024: a child inherits none of the gateway's descriptors, so its own are numbered from 3.

/// The lowest limit that leaves room for the default 256 turns, 256 HTTP connections, the accounts and the store.
#[cfg(unix)]
const ENOUGH: u64 = 1024;

/// The limits to ask for, in order. Neither is ever asked for beyond the hard limit.
///
/// The first is a ceiling because some programs close every possible descriptor when they start, which takes minutes
/// under a container's hard limit of a billion. The second is the most that older versions of macOS allow.
#[cfg(unix)]
const TARGETS: [u64; 2] = [65_536, 10_240];

/// Raises this process's soft limit towards its hard limit. Returns a warning if it stays too low, or cannot be raised.
#[cfg(unix)]
pub(crate) fn raise_limit() -> Option<String> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let set = |soft| Ok(setrlimit(Resource::Nofile, Rlimit { current: Some(soft), maximum })?);
    raise(current.unwrap_or(u64::MAX), maximum.unwrap_or(u64::MAX), set)
}

/// Other systems have no such limit.
#[cfg(not(unix))]
pub(crate) fn raise_limit() -> Option<String> {
    None
}

#[cfg(unix)]
fn raise(
    mut soft: u64,
    hard: u64,
    mut set: impl FnMut(u64) -> std::io::Result<()>,
) -> Option<String> {
    let mut failure = None;
    for target in TARGETS.map(|target| target.min(hard)) {
        if target > soft {
            failure = set(target).err();
            if failure.is_none() {
                soft = target;
            }
        }
    }
    let cause = match failure {
        Some(error) => format!("cannot be raised: {error}"),
        None if soft < ENOUGH => "the hard limit allows no more".to_owned(),
        None => return None,
    };
    Some(format!(
        "the limit on open files is {soft}, and {cause}; many chats at once need {ENOUGH} or more, so set it with \
         `ulimit -n`, or with LimitNOFILE under systemd"
    ))
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::ErrorKind;

    use super::*;

    /// Returns the resulting soft limit and the warning, on a system that refuses any limit above `allowed`.
    fn outcome(soft: u64, hard: u64, allowed: u64) -> (u64, Option<String>) {
        let mut limit = soft;
        let warning = raise(soft, hard, |wanted| {
            if wanted > allowed {
                return Err(ErrorKind::InvalidInput.into());
            }
            limit = wanted;
            Ok(())
        });
        (limit, warning)
    }

    #[test]
    fn the_limit_is_raised_as_far_as_is_useful_and_never_lowered() {
        assert_eq!(outcome(256, 8192, u64::MAX), (8192, None));
        assert_eq!(outcome(256, u64::MAX, u64::MAX), (65_536, None));
        assert_eq!(outcome(256, u64::MAX, 10_240), (10_240, None));
        assert_eq!(outcome(500_000, u64::MAX, u64::MAX), (500_000, None));
    }

    #[test]
    fn a_limit_that_stays_low_is_reported_with_its_cause() {
        let (_, warning) = outcome(256, 512, u64::MAX);
        assert!(warning.unwrap().contains("is 512, and the hard limit allows no more"));
        let (_, warning) = outcome(256, 8192, 0);
        assert!(warning.unwrap().contains("is 256, and cannot be raised"));
    }
}
