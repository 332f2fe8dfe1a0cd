//! The system calls that a confined command may not make: those with effects that Landlock does not see.

use std::{collections::BTreeMap, io};

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction,
    SeccompCmpArgLen::Dword,
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

/// Compiled filters, ready to be applied after a fork.
pub(super) struct Filters {
    always: BpfProgram,
    /// For when no read-only mount guards the modes, owners and times of files.
    metadata: BpfProgram,
}

impl Filters {
    /// Without `scoped`, Landlock cannot tell a command's own processes from others, so it may signal none.
    pub(super) fn new(network: bool, scoped: bool) -> Result<Self, BackendError> {
        let mut always = Refusals::default();
        always.all(REFUSED);
        if network {
            always.when(
                libc::SYS_socket,
                &[(0, Ne, libc::AF_INET as _), (0, Ne, libc::AF_INET6 as _)],
            )?;
        } else {
            always.all(&[libc::SYS_socket]);
        }
        // A connected stream reaches only its other end, but a datagram can be sent to any address.
        always.when(libc::SYS_socketpair, &[(0, Ne, libc::AF_UNIX as _)])?;
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            always.when(libc::SYS_socketpair, &[(1, MaskedEq(0xf), kind as _)])?;
        }
        let new_user = libc::CLONE_NEWUSER as _;
        always.when(libc::SYS_clone, &[(0, MaskedEq(new_user), new_user)])?;
        for &call in ON_ANY_PROCESS {
            always.when(call, &[(0, Ne, 0)])?;
        }
        for (call, one_process) in [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, 1)] {
            always.when(call, &[(0, Ne, one_process)])?;
            always.when(call, &[(1, Ne, 0)])?;
        }
        if !scoped {
            always.all(SIGNALS);
            always.requests(libc::SYS_fcntl, &SET_OWNER_FCNTLS)?;
            always.requests(libc::SYS_ioctl, &SET_OWNER_IOCTLS)?;
        }

        let mut metadata = Refusals::default();
        metadata.all(METADATA);
        metadata.requests(libc::SYS_ioctl, &SET_ATTRIBUTE_IOCTLS)?;
        // Times may still be set to "now" through a descriptor, as `touch` does.
        for pointer in [1, 2] {
            let given =
                SeccompCondition::new(pointer, seccompiler::SeccompCmpArgLen::Qword, Ne, 0)?;
            metadata
                .0
                .entry(libc::SYS_utimensat as _)
                .or_default()
                .push(SeccompRule::new(vec![given])?);
        }
        Ok(Self { always: always.compile()?, metadata: metadata.compile()? })
    }

    /// Applies the filters to this process, without allocating.
    pub(super) fn apply(&self, read_only_mounts: bool) -> io::Result<()> {
        let apply =
            |filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error());
        apply(&UNKNOWN)?;
        apply(&self.always)?;
        if read_only_mounts { Ok(()) } else { apply(&self.metadata) }
    }
}

#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    // A ring opens sockets without a system call.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // Other processes, and what the gateway's user shares with them.
    libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd,
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_msgctl, libc::SYS_msgget, libc::SYS_msgrcv, libc::SYS_msgsnd,
    libc::SYS_semctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_shmget,
    // Ways to undo the mounts, and parts of the kernel that a command has no use for.
    libc::SYS_unshare, libc::SYS_setns, libc::SYS_mount_setattr, libc::SYS_open_by_handle_at,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog, libc::SYS_fanotify_init,
];

/// Calls that change the process named by their first argument, where 0 is the caller.
#[rustfmt::skip]
const ON_ANY_PROCESS: &[c_long] = &[
    libc::SYS_prlimit64, libc::SYS_sched_setaffinity, libc::SYS_sched_setattr, libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

#[rustfmt::skip]
const SIGNALS: &[c_long] = &[
    libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

#[rustfmt::skip]
const METADATA: &[c_long] = &[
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

/// The newest call that was weighed for the lists above. It has this number on every architecture.
const FCHMODAT2: c_long = 452;
/// `F_SETOWN` and `F_SETOWN_EX`, which have a descriptor signal a process.
const SET_OWNER_FCNTLS: [u64; 2] = [8, 15];
/// `FIOSETOWN` and `SIOCSPGRP`, which do the same.
const SET_OWNER_IOCTLS: [u64; 2] = [0x8901, 0x8902];
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`.
const SET_ATTRIBUTE_IOCTLS: [u64; 3] = [0x4008_6602, 0x401c_5820, 0x4080_6685];

/// Answers "no such call", on which programs fall back to older ones: to `clone3`, whose flags a filter cannot see,
/// and to every number past [`FCHMODAT2`], which takes in the x32 aliases. seccompiler has no ranges.
const UNKNOWN: [sock_filter; 5] = {
    const fn op(code: u32, k: u32, jt: u8) -> sock_filter {
        sock_filter { code: code as u16, jt, jf: 0, k }
    }
    [
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        op(libc::BPF_JMP | libc::BPF_JGT, FCHMODAT2 as u32, 2),
        op(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_clone3 as u32, 1),
        op(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        op(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
};

/// Calls that fail with "operation not permitted".
#[derive(Default)]
struct Refusals(BTreeMap<i64, Vec<SeccompRule>>);

impl Refusals {
    fn all(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call as _, Vec::new())));
    }

    /// Refuses `call` when each of the numbered arguments compares as given.
    fn when(
        &mut self,
        call: c_long,
        tests: &[(u8, SeccompCmpOp, u64)],
    ) -> Result<(), BackendError> {
        let tests = tests
            .iter()
            .cloned()
            .map(|(index, op, value)| SeccompCondition::new(index, Dword, op, value));
        self.0
            .entry(call as _)
            .or_default()
            .push(SeccompRule::new(tests.collect::<Result<_, _>>()?)?);
        Ok(())
    }

    fn requests(&mut self, call: c_long, requests: &[u64]) -> Result<(), BackendError> {
        requests.iter().try_for_each(|&request| self.when(call, &[(1, Eq, request)]))
    }

    /// The program also kills a process that calls through another architecture's table.
    fn compile(self) -> Result<BpfProgram, BackendError> {
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        SeccompFilter::new(
            self.0,
            SeccompAction::Allow,
            refuse,
            std::env::consts::ARCH.try_into()?,
        )?
        .try_into()
    }
}
