//! The keeper: a process between the gateway and a command, which makes sure that nothing outlives the command.
//!
//! The keeper is a subreaper. It becomes the parent of every orphan of the command, so neither `setsid` nor a double
//! fork escapes it. When the shell exits, or the gateway closes the keeper's standard input, the keeper kills its
//! children until it has none. It stays outside the sandbox, where the command cannot signal it.
//!
//! All the code here runs after a fork, so it must not allocate.

use std::{ffi::CStr, io, mem, ptr};

use libc::{c_int, pid_t};

use super::check;

/// No process id is higher, whatever `kernel.pid_max` says.
const PID_LIMIT: pid_t = 1 << 22;
/// The keeper's end of the pipe that the gateway closes in order to kill the command.
const GATEWAY_PIPE_FD: c_int = libc::STDIN_FILENO;
/// The keeper's descriptor that becomes readable when a child exits.
const CHILD_EXITS_FD: c_int = 1;

/// Turns this process into a keeper, and returns in a new child of it.
///
/// # Safety
///
/// The caller must be the child of a fork, since the keeper closes its descriptors and exits.
pub(super) unsafe fn fork() -> io::Result<()> {
    // SAFETY: system calls on zeroed signal sets, which are valid. The raw `clone` is a fork without the C library's
    // handlers, which may lock; its other arguments are zero, so their order on each architecture does not matter.
    unsafe {
        let mut all_signals = mem::zeroed();
        let mut previous_mask = mem::zeroed();
        let mut child_signal = mem::zeroed();
        libc::sigfillset(&mut all_signals);
        libc::sigaddset(&mut child_signal, libc::SIGCHLD);
        // The gateway's handlers must not run here, and a signal to its process group must not end the keeper.
        check(libc::sigprocmask(libc::SIG_SETMASK, &all_signals, &mut previous_mask))?;
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        check(libc::setsid())?;
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize))?;
        libc::prctl(libc::PR_SET_NAME, c"exec-keeper".as_ptr());
        let child_exits = libc::signalfd(-1, &child_signal, libc::SFD_CLOEXEC);
        check(child_exits)?;

        let shell = libc::syscall(
            libc::SYS_clone,
            libc::SIGCHLD as usize,
            0_usize,
            0_usize,
            0_usize,
            0_usize,
        );
        check(shell)?;
        if shell == 0 {
            check(libc::setsid())?;
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize))?;
            return check(libc::sigprocmask(libc::SIG_SETMASK, &previous_mask, ptr::null_mut()));
        }

        // The keeper closes all other descriptors. Otherwise it would keep the gateway's sockets and locks open, and
        // also its pipes to other keepers.
        libc::dup2(child_exits, CHILD_EXITS_FD);
        if libc::syscall(libc::SYS_close_range, CHILD_EXITS_FD + 1, u32::MAX, 0) < 0 {
            let mut limit: libc::rlimit = mem::zeroed();
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            for fd in CHILD_EXITS_FD + 1..limit.rlim_cur.min(1 << 20) as c_int {
                libc::close(fd);
            }
        }
        let code = wait_for(shell as pid_t);
        kill_descendants();
        libc::_exit(code)
    }
}

/// Waits until `shell` exits, and returns its exit code. As in a shell, that is 128 plus the signal if one killed it.
///
/// If the gateway closes its pipe first, this returns the code for `SIGKILL`.
fn wait_for(shell: pid_t) -> c_int {
    let mut watched = [GATEWAY_PIPE_FD, CHILD_EXITS_FD].map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    let mut signal = [0_u8; size_of::<libc::signalfd_siginfo>()];
    let mut status = 0;
    // SAFETY: each pointer leads to a local of the stated length.
    unsafe {
        while libc::poll(watched.as_mut_ptr(), 2, -1) > 0 && watched[0].revents == 0 {
            libc::read(CHILD_EXITS_FD, signal.as_mut_ptr().cast(), signal.len());
            while let pid @ 1.. = libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) {
                if pid == shell && libc::WIFEXITED(status) {
                    return libc::WEXITSTATUS(status);
                } else if pid == shell {
                    return 128 + libc::WTERMSIG(status);
                }
            }
        }
    }
    128 + libc::SIGKILL
}

/// Kills every descendant. Each round kills the keeper's children, whose own children then become the keeper's.
fn kill_descendants() {
    // SAFETY: a null status is allowed.
    let reap = |flags| unsafe { libc::waitpid(-1, ptr::null_mut(), flags | libc::__WALL) };
    loop {
        match reap(libc::WNOHANG) {
            // No child is left.
            ..0 => return,
            // One child had exited, and there may be more.
            1.. => continue,
            // Some children are still running.
            0 => {}
        }
        let mut found = false;
        for_each_process(|pid| found |= kill_if_child(pid));
        if !found {
            // `/proc` is missing, or hides the child.
            (1..=PID_LIMIT).for_each(|pid| _ = kill_if_child(pid));
        }
        reap(0);
    }
}

/// Kills `pid` and its process group if it is the keeper's child, and returns whether it is.
fn kill_if_child(pid: pid_t) -> bool {
    let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: `info` is a live local. A child's id is not reused before it is reaped, so no other process is hit.
    unsafe {
        let mut info = mem::zeroed();
        let is_child = libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, peek) == 0;
        if is_child {
            // Killing the group ends all its members at once, however fast they fork. It holds only the command's own
            // processes, because the command runs in a session of its own.
            let group = libc::getpgid(pid);
            if group > 1 && group != libc::getpid() {
                libc::killpg(group, libc::SIGKILL);
            }
            libc::kill(pid, libc::SIGKILL);
        }
        is_child
    }
}

/// Calls `visit` with the id of each process in `/proc`, without allocating.
fn for_each_process(mut visit: impl FnMut(pid_t)) {
    // These are the offsets of two fields in a `linux_dirent64`. One byte for the type lies between them.
    const LENGTH_OFFSET: usize = 16;
    const NAME_OFFSET: usize = 19;
    let mut buffer = [0_u8; 4096];
    // SAFETY: the path is a C string.
    let folder = unsafe { libc::open(c"/proc".as_ptr(), libc::O_RDONLY | libc::O_DIRECTORY) };
    // SAFETY: the kernel writes at most the length of the buffer.
    while let filled @ 1.. =
        unsafe { libc::syscall(libc::SYS_getdents64, folder, buffer.as_mut_ptr(), buffer.len()) }
    {
        let mut records = buffer.get(..filled as usize).unwrap_or_default();
        while let Some(&[low, high, _, ref name @ ..]) = records.get(LENGTH_OFFSET..) {
            let name = CStr::from_bytes_until_nul(name).ok().and_then(|name| name.to_str().ok());
            if let Some(pid @ 1..) = name.and_then(|name| name.parse().ok()) {
                visit(pid);
            }
            let length = usize::from(u16::from_ne_bytes([low, high])).max(NAME_OFFSET);
            records = records.get(length..).unwrap_or_default();
        }
    }
    // SAFETY: the descriptor is this function's own.
    unsafe { libc::close(folder) };
}
