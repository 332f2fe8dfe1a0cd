//! Tests that hold on every Unix. On Linux, their commands run in the sandbox.

use serde_json::json;

use super::*;
use crate::{MAX_RESULT_BYTES, testing::Home};

pub(super) fn settings() -> ExecSettings {
    ExecSettings { sandbox: cfg!(target_os = "linux"), ..Default::default() }
}

pub(super) async fn run_with(settings: &ExecSettings, home: &Home, command: &str) -> String {
    let tool = execute(settings, &[home.path("claw.yaml"), home.path("store")]);
    let result = tool.call(json!({ "command": command }), &home.caller).await;
    result.unwrap_or_else(|error| format!("error: {error}"))
}

pub(super) async fn run(home: &Home, command: &str) -> String {
    run_with(&settings(), home, command).await
}

/// A FIFO named `alive` in `files/`, which tells when the last process that holds it is gone.
pub(super) struct ProcessWatch(PathBuf);

impl ProcessWatch {
    pub(super) fn new(home: &Home) -> Self {
        let path = home.path("agent/files/alive");
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        Self(path)
    }

    /// Waits for a command to write a line, and returns a future that waits for all its processes to end.
    pub(super) async fn started(self) -> impl Future<Output = ()> {
        use std::io::Read as _;
        let open = move || {
            let mut fifo = fs::File::open(self.0).unwrap();
            fifo.read_exact(&mut [0]).unwrap();
            fifo
        };
        let mut fifo = tokio::task::spawn_blocking(open).await.unwrap();
        async move {
            let end = tokio::task::spawn_blocking(move || fifo.read_to_end(&mut Vec::new()));
            timeout(Duration::from_secs(20), end)
                .await
                .expect("a process survived")
                .unwrap()
                .unwrap();
        }
    }
}

/// Starts processes that try to outlive the command, and then writes a line to the FIFO `alive`.
pub(super) const START_LINGERING_PROCESSES: &str = if cfg!(target_os = "linux") {
    "exec 3>alive; sleep 60 & (nohup sleep 60 &); \
     x=$(setsid sh -c '(setsid sleep 60 >/dev/null &)'); echo >&3"
} else {
    "exec 3>alive; sleep 60 & (nohup sleep 60 &); echo >&3"
};

#[tokio::test]
async fn output_keeps_its_order_and_ends_with_the_status() {
    let home = Home::new();
    assert_eq!(
        run(&home, "echo a; echo b >&2; cat; printf c; exit 3").await,
        "a\nb\nc\n[exit status 3]"
    );
    assert_eq!(run(&home, "echo ran > proof").await, "[exit status 0]");
    assert_eq!(home.read("agent/files/proof"), "ran\n");
    assert!(run(&home, &"#".repeat(MAX_COMMAND_BYTES + 1)).await.contains("longer than"));
    assert!(run(&home, "a\0b").await.starts_with("error: the command was not run"));
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    for middle in ["seq 200000", "head -c 20000 /dev/zero | LC_ALL=C tr '\\0' '\\377'"] {
        let output = run(&Home::new(), &format!("echo first; {middle}; echo last")).await;
        assert!(output.starts_with("first\n") && output.ends_with("last\n[exit status 0]"));
        assert!(output.contains("is left out") && output.len() < MAX_RESULT_BYTES + 100);
    }
}

#[tokio::test]
async fn the_environment_is_clean_and_the_scratch_folder_is_deleted() {
    let settings = ExecSettings { env: [("TEA".into(), "green".into())].into(), ..settings() };
    let output = run_with(&settings, &Home::new(), "env").await;
    assert!(output.contains("TEA=green") && !output.contains("CARGO"), "{output}");

    // In the sandbox, the folder's real path is not shown.
    let unconfined = ExecSettings { sandbox: false, ..settings };
    let output = run_with(&unconfined, &Home::new(), "touch $TMPDIR/x && echo $TMPDIR").await;
    let scratch = output.lines().next().unwrap();
    assert!(scratch.contains("claw-exec-") && !Path::new(scratch).exists());
}

#[test]
fn a_tilde_is_the_home_folder_only_where_a_path_begins() {
    let host = Host { home: Some("/home/mei".into()), ..Host::default() };
    for (value, expanded) in [
        ("~", "/home/mei"),
        ("~/bin:/usr/bin:~:~/go", "/home/mei/bin:/usr/bin:/home/mei:/home/mei/go"),
        ("~1.2 a~/b ~/c", "~1.2 a~/b ~/c"),
    ] {
        assert_eq!(host.expand_home(value).unwrap(), expanded);
    }
    assert!(Host::default().expand_home("~/bin").unwrap_err().to_string().contains("no home"));
}

#[tokio::test]
async fn without_the_sandbox_nothing_is_promised_or_refused() {
    let home = Home::with_another_chat();
    let tool = execute(&ExecSettings { sandbox: false, ..settings() }, &[]);
    let call = json!({ "command": "cat received/theirs/note", "network": true });
    assert_eq!(tool.reach(&call, &home.caller), Reach::Unconfined);
    assert_eq!(tool.call(call, &home.caller).await.unwrap(), "their words\n[exit status 0]");
    assert!(!tool.spec().parameters.get().contains("network"));
}

#[tokio::test]
async fn nothing_survives_the_exit() {
    for settings in [settings(), ExecSettings { sandbox: false, ..settings() }] {
        let home = Home::new();
        let (ended, output) = tokio::join!(
            ProcessWatch::new(&home).started(),
            run_with(&settings, &home, START_LINGERING_PROCESSES)
        );
        assert_eq!(output, "[exit status 0]");
        ended.await;
    }
}

#[tokio::test]
async fn nothing_survives_the_time_limit() {
    let home = Home::new();
    let command = format!("echo so far; {START_LINGERING_PROCESSES}; sleep 60");
    let expire = async {
        let ended = ProcessWatch::new(&home).started().await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(121)).await;
        tokio::time::resume();
        ended.await;
    };
    let ((), output) = tokio::join!(expire, run(&home, &command));
    assert_eq!(output, "error: so far\n[killed at the time limit of 120 s]");
}

#[tokio::test]
async fn nothing_survives_a_dropped_call() {
    let home = Home::new();
    let command = format!("{START_LINGERING_PROCESSES}; sleep 60");
    let ended = tokio::select! {
        ended = ProcessWatch::new(&home).started() => ended,
        output = run(&home, &command) => panic!("{output}"),
    };
    ended.await;
}

#[tokio::test]
async fn nothing_survives_a_killed_gateway() {
    // The test runs itself in a child process, which plays the gateway that gets killed.
    const WORKSPACE: &str = "CLAW_TEST_WORKSPACE";
    if let Some(workspace) = std::env::var_os(WORKSPACE) {
        let call = json!({ "command": format!("{START_LINGERING_PROCESSES}; sleep 60") });
        execute(&settings(), &[])
            .call(call, &crate::testing::caller(workspace.into()))
            .await
            .unwrap();
        return;
    }
    let home = Home::new();
    let alive = ProcessWatch::new(&home);
    let mut gateway = tokio::process::Command::new(std::env::current_exe().unwrap())
        .arg("nothing_survives_a_killed_gateway")
        .envs([(WORKSPACE, home.path("agent")), ("TMPDIR", home.path(""))])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let ended = alive.started().await;
    gateway.kill().await.unwrap();
    ended.await;
}

#[cfg(not(target_os = "linux"))]
#[tokio::test]
async fn without_a_sandbox_nothing_runs_by_default() {
    assert!(run_with(&ExecSettings::default(), &Home::new(), "true").await.contains("needs Linux"));
}
