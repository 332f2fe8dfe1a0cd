//! What the sandbox cannot offer on some systems.

use std::fmt;

/// Something that confined commands lack on this system. Its text says what they cannot do as a result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum SandboxGap {
    /// The system denies mount namespaces, as containers often do.
    Mounts,
    /// The system denies network namespaces.
    Loopback,
    /// The kernel is older than Linux 6.12.
    Signals,
}

impl fmt::Display for SandboxGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mounts => {
                "this system denies mount namespaces, so commands have no /tmp (only $TMPDIR) and no /dev/shm, \
                 cannot chmod or git init, and need approval where other chats' files must be hidden"
            }
            Self::Loopback => {
                "this system denies network namespaces, so commands without the network cannot open \
                 sockets, even on localhost"
            }
            Self::Signals => "this kernel is older than Linux 6.12, so commands cannot send signals",
        })
    }
}

/// Returns what confined commands lack on this system. It is empty where there is no sandbox at all.
///
/// It starts a short-lived process to find out, and blocks until that ends.
pub fn sandbox_gaps() -> Vec<SandboxGap> {
    super::system::gaps()
}
