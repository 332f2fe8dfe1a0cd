//! The process that stands between the gateway and a command, so that nothing outlives the command.
//!
//! The keeper adopts every orphan of the command, so neither `setsid` nor a double fork gets away from it. When the
//! shell exits, or the gateway's end of standard input closes, it kills its children until it has none. It stays
//! outside the sandbox, where the command cannot signal it. All of this runs after a fork.

use std::{ffi::CStr, io, mem, ptr};

use libc::{c_int, pid_t};

use super::check;

/// No process id is higher, whatever `kernel.pid_max` says.
const PID_LIMIT: pid_t = 1 << 22;

/// Turns this process into a keeper, and returns in a new child of it.
///
/// # Safety
///
/// The caller must be the child of a fork, since the keeper closes its descriptors and exits.
pub(super) unsafe fn fork() -> io::Result<()> {
    // SAFETY: system calls on zeroed signal sets, which are valid. The raw `clone` is a fork without the C library's
    // handlers, which may lock; its other arguments are zero, so their order on each architecture does not matter.
    unsafe {
        let (mut all, mut before, mut exits) = (mem::zeroed(), mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigaddset(&mut exits, libc::SIGCHLD);
        // The gateway's handlers must not run here, and a signal to its process group must not end the keeper.
        check(libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before))?;
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        check(libc::setsid())?;
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize))?;
        libc::prctl(libc::PR_SET_NAME, c"exec-keeper".as_ptr());
        let exits = libc::signalfd(-1, &exits, libc::SFD_CLOEXEC);
        check(exits)?;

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
            return check(libc::sigprocmask(libc::SIG_SETMASK, &before, ptr::null_mut()));
        }

        // Holding the gateway's other descriptors would keep its sockets, locks and lifelines open.
        libc::dup2(exits, EXITS);
        if libc::syscall(libc::SYS_close_range, EXITS + 1, u32::MAX, 0) < 0 {
            let mut open: libc::rlimit = mem::zeroed();
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut open);
            (EXITS + 1..open.rlim_cur.min(1 << 20) as c_int).for_each(|fd| _ = libc::close(fd));
        }
        let code = wait_for(shell as pid_t);
        kill_descendants();
        libc::_exit(code)
    }
}

/// The keeper's descriptor that closes when the gateway has had enough.
const LIFELINE: c_int = libc::STDIN_FILENO;
/// The keeper's descriptor that tells of children that exited.
const EXITS: c_int = 1;

/// Returns the exit status of `shell` as a shell would, or that of a killed one once the lifeline closes.
fn wait_for(shell: pid_t) -> c_int {
    let mut watched =
        [LIFELINE, EXITS].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let (mut signal, mut status) = ([0_u8; size_of::<libc::signalfd_siginfo>()], 0);
    // SAFETY: each pointer leads to a local of the stated length.
    unsafe {
        while libc::poll(watched.as_mut_ptr(), 2, -1) > 0 && watched[0].revents == 0 {
            libc::read(EXITS, signal.as_mut_ptr().cast(), signal.len());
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

/// Each round kills one generation, whose own children the keeper then adopts.
fn kill_descendants() {
    // SAFETY: a null status is allowed.
    let reap = |flags| unsafe { libc::waitpid(-1, ptr::null_mut(), flags | libc::__WALL) };
    loop {
        match reap(libc::WNOHANG) {
            ..0 => return,
            1.. => continue,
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

fn kill_if_child(pid: pid_t) -> bool {
    let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: `info` is a live local. A child's id is not reused before it is reaped, so no stranger is signalled.
    unsafe {
        let mut info = mem::zeroed();
        let is_child = libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, peek) == 0;
        if is_child {
            // A group dies at once, however fast it forks. It lies in a session of the command's own making.
            let group = libc::getpgid(pid);
            if group > 1 && group != libc::getpid() {
                libc::killpg(group, libc::SIGKILL);
            }
            libc::kill(pid, libc::SIGKILL);
        }
        is_child
    }
}

/// Lists `/proc` without allocating.
fn for_each_process(mut visit: impl FnMut(pid_t)) {
    // Where a `linux_dirent64` has its length and its name.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let mut buffer = [0_u8; 4096];
    // SAFETY: the path is a C string.
    let folder = unsafe { libc::open(c"/proc".as_ptr(), libc::O_RDONLY | libc::O_DIRECTORY) };
    // SAFETY: the kernel writes at most the length of the buffer.
    while let filled @ 1.. =
        unsafe { libc::syscall(libc::SYS_getdents64, folder, buffer.as_mut_ptr(), buffer.len()) }
    {
        let mut records = buffer.get(..filled as usize).unwrap_or_default();
        while let Some(&[low, high, _, ref name @ ..]) = records.get(LENGTH..) {
            let name = CStr::from_bytes_until_nul(name).ok().and_then(|name| name.to_str().ok());
            if let Some(pid @ 1..) = name.and_then(|name| name.parse().ok()) {
                visit(pid);
            }
            let length = usize::from(u16::from_ne_bytes([low, high])).max(NAME);
            records = records.get(length..).unwrap_or_default();
        }
    }
    // SAFETY: the descriptor is this function's own.
    unsafe { libc::close(folder) };
}
