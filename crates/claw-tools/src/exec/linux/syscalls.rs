//! The system calls that a confined command may not make, because Landlock does not control their effects.

use std::{collections::BTreeMap, io};

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction,
    SeccompCmpArgLen::{Dword, Qword},
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

/// The network that a command's sockets are on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    /// The command is on the machine's network but may not use it, so it can open no socket.
    Denied,
    /// The command has a network of its own, with nothing but a loopback.
    Private,
    /// The command may use the machine's network.
    Shared,
}

/// Compiled filters, ready to be applied after a fork.
pub(super) struct Filters {
    always: BpfProgram,
    /// This protects the modes, owners and times of files. It is applied only where read-only mounts are unavailable.
    metadata: BpfProgram,
}

impl Filters {
    /// Compiles the filters for one command.
    ///
    /// Without `scopes_signals`, Landlock cannot tell the command's own processes from others, so all signals are denied.
    pub(super) fn new(network: Network, scopes_signals: bool) -> Result<Self, BackendError> {
        let mut always = DenyList::default();
        always.deny(ALWAYS_DENIED);
        let not_ipv4 = (0, Ne, libc::AF_INET as _);
        let not_ipv6 = (0, Ne, libc::AF_INET6 as _);
        match network {
            Network::Denied => always.deny(&[libc::SYS_socket]),
            Network::Shared => always.deny_when(libc::SYS_socket, &[not_ipv4, not_ipv6])?,
            // Servers list their addresses through a routing socket, which here shows only the loopback.
            Network::Private => {
                let netlink = libc::AF_NETLINK as _;
                always.deny_when(libc::SYS_socket, &[not_ipv4, not_ipv6, (0, Ne, netlink)])?;
                always.deny_when(
                    libc::SYS_socket,
                    &[(0, Eq, netlink), (2, Ne, libc::NETLINK_ROUTE as _)],
                )?;
            }
        }
        // A connected stream reaches only its other end, but a datagram can be sent to any address.
        always.deny_when(libc::SYS_socketpair, &[(0, Ne, libc::AF_UNIX as _)])?;
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            always.deny_when(libc::SYS_socketpair, &[(1, MaskedEq(0xf), kind as _)])?;
        }
        let new_user = libc::CLONE_NEWUSER as _;
        always.deny_when(libc::SYS_clone, &[(0, MaskedEq(new_user), new_user)])?;
        for &call in CALLS_ON_A_PROCESS {
            always.deny_when(call, &[(0, Ne, 0)])?;
        }
        // A command may change only its own priority: the kind of target must be "one process", and its id 0.
        for (call, one_process) in [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, 1)] {
            always.deny_when(call, &[(0, Ne, one_process)])?;
            always.deny_when(call, &[(1, Ne, 0)])?;
        }
        if !scopes_signals {
            always.deny(SIGNAL_CALLS);
            always.deny_requests(libc::SYS_fcntl, &SET_OWNER_FCNTLS)?;
            always.deny_requests(libc::SYS_ioctl, &SET_OWNER_IOCTLS)?;
        }

        let mut metadata = DenyList::default();
        metadata.deny(METADATA_CALLS);
        metadata.deny_requests(libc::SYS_ioctl, &SET_ATTRIBUTE_IOCTLS)?;
        // Times may still be set to "now" through a descriptor, as `touch` does.
        for pointer in [1, 2] {
            let is_not_null = SeccompCondition::new(pointer, Qword, Ne, 0)?;
            metadata.add_rule(libc::SYS_utimensat, SeccompRule::new(vec![is_not_null])?);
        }
        Ok(Self { always: always.compile()?, metadata: metadata.compile()? })
    }

    /// Applies the filters to this process, without allocating.
    pub(super) fn apply(&self, read_only_mounts: bool) -> io::Result<()> {
        let apply =
            |filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error());
        apply(&UNKNOWN_CALLS_FILTER)?;
        apply(&self.always)?;
        if read_only_mounts { Ok(()) } else { apply(&self.metadata) }
    }
}

#[rustfmt::skip]
const ALWAYS_DENIED: &[c_long] = &[
    // io_uring can open sockets without the `socket` call.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // These reach other processes, or the keys, queues and memory that the gateway's user shares with them.
    libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd,
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_msgctl, libc::SYS_msgget, libc::SYS_msgrcv, libc::SYS_msgsnd,
    libc::SYS_semctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_shmget,
    // These could undo the mounts, or reach parts of the kernel that a command has no use for.
    libc::SYS_unshare, libc::SYS_setns, libc::SYS_mount_setattr, libc::SYS_open_by_handle_at,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog, libc::SYS_fanotify_init,
];

/// Calls that change the process named by their first argument, where 0 is the caller.
#[rustfmt::skip]
const CALLS_ON_A_PROCESS: &[c_long] = &[
    libc::SYS_prlimit64, libc::SYS_sched_setaffinity, libc::SYS_sched_setattr, libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

#[rustfmt::skip]
const SIGNAL_CALLS: &[c_long] = &[
    libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

#[rustfmt::skip]
const METADATA_CALLS: &[c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")] libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")] libc::SYS_chown,
    #[cfg(target_arch = "x86_64")] libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
];

/// The newest system call that the lists above take into account. It has this number on every architecture.
const FCHMODAT2: c_long = 452;
/// `F_SETOWN` and `F_SETOWN_EX`, which make a descriptor send signals to a process.
const SET_OWNER_FCNTLS: [u64; 2] = [8, 15];
/// `FIOSETOWN` and `SIOCSPGRP`, which do the same.
const SET_OWNER_IOCTLS: [u64; 2] = [0x8901, 0x8902];
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`.
const SET_ATTRIBUTE_IOCTLS: [u64; 3] = [0x4008_6602, 0x401c_5820, 0x4080_6685];

/// Fails some calls with "no such call", which makes programs fall back on older ones.
///
/// It applies to `clone3`, whose flags a filter cannot see, and to every number past [`FCHMODAT2`], which includes the
/// x32 aliases. It is written by hand because seccompiler cannot match a range of numbers.
const UNKNOWN_CALLS_FILTER: [sock_filter; 5] = {
    const fn instruction(code: u32, operand: u32, skip_if_true: u8) -> sock_filter {
        sock_filter { code: code as u16, jt: skip_if_true, jf: 0, k: operand }
    }
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGT, FCHMODAT2 as u32, 2),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_clone3 as u32, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
};

/// Calls that fail with "operation not permitted".
#[derive(Default)]
struct DenyList(BTreeMap<i64, Vec<SeccompRule>>);

impl DenyList {
    /// Denies each of `calls`, whatever its arguments.
    fn deny(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call as _, Vec::new())));
    }

    /// Denies `call` when all `conditions` hold. Each is the index of an argument, a comparison and a value.
    fn deny_when(
        &mut self,
        call: c_long,
        conditions: &[(u8, SeccompCmpOp, u64)],
    ) -> Result<(), BackendError> {
        let mut compiled = Vec::new();
        for (index, comparison, value) in conditions.iter().cloned() {
            compiled.push(SeccompCondition::new(index, Dword, comparison, value)?);
        }
        self.add_rule(call, SeccompRule::new(compiled)?);
        Ok(())
    }

    fn add_rule(&mut self, call: c_long, rule: SeccompRule) {
        self.0.entry(call as _).or_default().push(rule);
    }

    /// Denies `call` when its second argument, the request code of `ioctl` or `fcntl`, is one of `requests`.
    fn deny_requests(&mut self, call: c_long, requests: &[u64]) -> Result<(), BackendError> {
        requests.iter().try_for_each(|&request| self.deny_when(call, &[(1, Eq, request)]))
    }

    /// Compiles the list. The result also kills a process that makes a system call of another architecture.
    fn compile(self) -> Result<BpfProgram, BackendError> {
        let deny = SeccompAction::Errno(libc::EPERM as u32);
        let architecture = std::env::consts::ARCH.try_into()?;
        SeccompFilter::new(self.0, SeccompAction::Allow, deny, architecture)?.try_into()
    }
}
