//! Tests of each guard, on files, sockets and processes that the test itself creates.
//!
//! Perl makes the system calls that a shell cannot.

mod network;
mod received;
mod toolchains;
mod view;

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::MetadataExt as _,
        net::{UnixDatagram, UnixListener},
    },
    process::Stdio,
};

use claw_protocol::tool::Tool as _;

use super::*;
use crate::{
    exec::{
        ExecSettings, ExecuteTool, Policy,
        tests::{run, run_with, settings},
    },
    testing::Home,
};

const SUCCESS: &str = "[exit status 0]";

/// Returns the default policy on a system that allows only `namespaces`.
fn policy_with(namespaces: Namespaces) -> Policy {
    let support = Support { namespaces: namespaces.into(), ..Support::new() };
    Policy { support, ..Policy::new(&settings(), &[]) }
}

async fn run_under(policy: Policy, home: &Home, command: &str) -> String {
    let call = serde_json::json!({ "command": command });
    let result = ExecuteTool::new(policy).call(call, &home.caller).await;
    result.unwrap_or_else(|error| format!("error: {error}"))
}

/// Runs `command` as on a kernel with Landlock `version`, in a container that allows no namespaces.
async fn run_without_namespaces(version: i64, home: &Home, command: &str) -> String {
    let mut policy = policy_with(Namespaces::None);
    policy.support.landlock_version = version;
    run_under(policy, home, command).await
}

/// Returns whether this system lacks what `test` needs, and then says that the test was skipped.
fn is_skipped(test: &str, needed: SandboxGap) -> bool {
    let is_missing = gaps().contains(&needed);
    if is_missing {
        skip(test, &needed.to_string());
    }
    is_missing
}

/// Says that `test` was skipped. It writes to the stream itself, because the harness hides what `eprintln!` prints.
fn skip(test: &str, reason: &str) {
    io::Write::write_all(&mut io::stderr(), format!("SKIPPED {test}: {reason}\n").as_bytes())
        .unwrap();
}

/// Returns a home that only Landlock guards. One in `/tmp` is also out of sight, behind the command's own `/tmp`.
fn home_outside_tmp() -> Home {
    Home::inside("/var/tmp".as_ref())
}

#[tokio::test]
async fn ordinary_work_is_possible() {
    let command = "mkdir d && echo a > d/x && mv d/x y && ln y d/z && touch y && cp y $TMPDIR && sort y >/dev/stdout \
                   && cat ../skills/tea/SKILL.md $SKILLS/tea/SKILL.md && id -un >/dev/null && rm -r d";
    assert_eq!(run(&Home::new(), command).await, format!("a\nsteepsteep\n{SUCCESS}"));
}

#[tokio::test]
async fn nothing_outside_is_read_or_written() {
    let home = home_outside_tmp();
    let gateway = std::process::id();
    for command in [
        "cat ../../claw.yaml",
        "cat ../persona/base.md",
        "ls ..",
        "ln -s ../../claw.yaml soft && cat soft",
        "ln ../../claw.yaml hard",
        "ln ../skills/tea/SKILL.md hard",
        "echo x >> ../skills/tea/SKILL.md",
        "echo x > ../new",
        "rm ../../claw.yaml",
        "perl -e 'truncate q(../../claw.yaml), 0 or die'",
        &format!("head -c1 /proc/{gateway}/cmdline"),
        "head -c1 /proc/$PPID/cmdline",
    ] {
        let output = run(&home, command).await;
        assert!(
            output.contains("[exit status") && !output.ends_with(SUCCESS),
            "{command}: {output}"
        );
    }
    assert_eq!(home.read("claw.yaml"), "test-key");
    assert_eq!(home.read("agent/skills/tea/SKILL.md"), "steep");
}

#[tokio::test]
async fn config_and_data_stay_closed_under_a_readable_folder() {
    let home = home_outside_tmp();
    home.write("store/claw.db", "test-key");
    home.write("toolchain/readme", "open");
    std::os::unix::fs::symlink("store", home.path("alias")).unwrap();
    let wide = ExecSettings { readable: vec![home.path("")], ..settings() };
    let command = "cd ../..; cat toolchain/readme claw.yaml store/claw.db alias/claw.db agent/persona/base.md";
    let output = run_with(&wide, &home, command).await;
    assert!(
        output.starts_with("open") && output.matches("Permission denied").count() == 4,
        "{output}"
    );

    for path in ["alias", "missing"] {
        let wrong = ExecSettings { readable: vec![home.path(path)], ..settings() };
        assert!(run_with(&wrong, &home, "true").await.contains("`tools.exec.readable` names"));
    }
    let exposed = crate::execute(&settings(), &[home.path("agent/files/claw.yaml")]);
    let refusal = exposed.call(serde_json::json!({ "command": "true" }), &home.caller).await;
    assert!(refusal.unwrap_err().to_string().contains("lies inside files/"));
}

#[tokio::test]
async fn modes_and_times_outside_do_not_change() {
    let home = home_outside_tmp();
    let state = || {
        ["claw.yaml", "agent/skills/tea/SKILL.md"].map(|path| {
            let file = home.path(path).metadata().unwrap();
            (file.mode(), file.mtime(), file.ctime(), file.ctime_nsec())
        })
    };
    let before = state();
    let command = "for f in ../../claw.yaml ../skills/tea/SKILL.md; do chmod 777 $f; chown $(id -u) $f; \
                   touch -d 2001-01-01 $f; perl -e 'open F, shift; chmod 0777, *F' $f; done; touch mine && echo ran";
    assert!(run(&home, command).await.contains("ran\n"));
    assert!(run_without_namespaces(MIN_LANDLOCK_VERSION, &home, command).await.contains("ran\n"));
    assert_eq!(state(), before);
}

#[tokio::test]
async fn root_has_no_capabilities_left() {
    // Only a process with capabilities can read a file that has no permissions.
    let output = run(&Home::new(), "umask 777; echo x > locked; cat locked").await;
    assert!(output.contains("Permission denied"), "{output}");
}

#[tokio::test]
async fn sockets_need_the_network_setting_and_are_never_local() {
    let home = home_outside_tmp();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _unix_stream = UnixListener::bind(home.path("stream")).unwrap();
    let _unix_datagram = UnixDatagram::bind(home.path("gram")).unwrap();
    let tcp_port = tcp.local_addr().unwrap().port();
    let udp_port = udp.local_addr().unwrap().port();
    let command = format!(
        "perl -MSocket -e 'sub at {{ pack_sockaddr_in(shift, INADDR_LOOPBACK) }}
        socket(A, AF_INET, SOCK_STREAM, 0) && connect(A, at({tcp_port})) && print q(tcp );
        socket(B, AF_INET, SOCK_DGRAM, 0) && send(B, 1, 0, at({udp_port}));
        socket(C, AF_UNIX, SOCK_STREAM, 0) && connect(C, pack_sockaddr_un(q(../../stream))) && print q(unix );
        socketpair(D, E, AF_UNIX, SOCK_DGRAM, 0) && send(D, 1, 0, pack_sockaddr_un(q(../../gram))) && print q(gram );
        socketpair(F, G, AF_UNIX, SOCK_STREAM, 0) && print q(pair)'"
    );
    udp.set_nonblocking(true).unwrap();
    for (sandbox, network, reached) in
        [(false, false, "tcp unix gram pair"), (true, true, "tcp pair"), (true, false, "pair")]
    {
        let settings = ExecSettings { sandbox, network, ..settings() };
        assert_eq!(run_with(&settings, &home, &command).await, format!("{reached}\n{SUCCESS}"));
        // Sending also succeeds on the command's own loopback, so only the receiver can tell where a datagram went.
        assert_eq!(udp.recv(&mut [0]).is_ok(), reached.contains("tcp"));
    }
}

#[tokio::test]
async fn other_processes_are_out_of_reach() {
    let home = Home::new();
    let mut other = tokio::process::Command::new("cat");
    let other = other.stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let pid = other.id().unwrap();
    let signal = format!("kill -0 {pid} || kill -0 $PPID || echo refused");
    assert!(run(&home, &signal).await.contains("refused"));
    assert!(run_without_namespaces(MIN_LANDLOCK_VERSION, &home, &signal).await.contains("refused"));

    for (call, arguments, error) in [
        (libc::SYS_ptrace, format!("{}, {pid}, 0, 0", libc::PTRACE_SEIZE), libc::EPERM),
        (libc::SYS_prlimit64, format!("{pid}, 0, 0, 0"), libc::EPERM),
        (libc::SYS_setpriority, format!("0, {pid}, 19"), libc::EPERM),
        (libc::SYS_io_uring_setup, "0, 0".into(), libc::EPERM),
        (libc::SYS_unshare, "0".into(), libc::EPERM),
        (libc::SYS_clone3, "0, 0".into(), libc::ENOSYS),
    ] {
        let output =
            run(&home, &format!("perl -e 'syscall({call}, {arguments}); print $! + 0'")).await;
        assert_eq!(output, format!("{error}\n{SUCCESS}"), "call {call}");
    }
}

#[tokio::test]
async fn a_kernel_that_cannot_confine_runs_nothing() {
    for version in [-1, MIN_LANDLOCK_VERSION - 1] {
        let refusal = run_without_namespaces(version, &Home::new(), "true").await;
        assert!(refusal.starts_with("error") && refusal.contains("sandbox: false"));
    }
}
