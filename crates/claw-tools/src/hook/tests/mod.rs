//! Tests against small shell scripts. The scripts and the tests signal each other through FIFOs.

mod failures;
mod protocol;

use std::{fs, process::Command, time::Duration};

use claw_protocol::{
    hook::{Hook as _, HookAction, HookEvent},
    tool::Caller,
};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::{HookSettings, ProgramHook};

const ALL_EVENTS: [HookEvent; 5] = [
    HookEvent::Message,
    HookEvent::BeforeModel,
    HookEvent::BeforeTool,
    HookEvent::AfterTool,
    HookEvent::BeforeSend,
];
/// This is long enough never to pass by itself. Tests move the clock instead.
const TIMEOUT_S: u32 = 100;
/// `next` reads a request into `$id` and `$text`, and `answer` writes the answer to `$id`.
const SHELL_FUNCTIONS: &str = r#"
    echo started >>starts
    next() {
      read -r line || exit 0
      printf '%s\n' "$line" >>requests
      id=${line#*\"event\":} id=${id#*\"id\":} id=${id%%,*}
      text=${line#*\"text\":\"} text=${text%%\"*}
    }
    answer() { printf '{"id":%s,%s}\n' "$id" "$1"; }
    echo_text() { answer "\"action\":\"replace\",\"text\":\"$text\""; }
"#;

/// A running hook, and the folder that its script works in.
struct Fixture {
    hook: ProgramHook,
    folder: TempDir,
}

/// Returns a script that has `cases` for some texts, and echoes every other text.
fn echo_except(cases: &str) -> String {
    format!("while next; do case $text in\n{cases}\n*) echo_text ;; esac; done")
}

fn settings(script: &str, folder: &TempDir) -> HookSettings {
    let mut settings = HookSettings::new("test", "sh", ALL_EVENTS);
    settings.args = vec!["-c".into(), format!("{SHELL_FUNCTIONS}\n{script}")];
    settings.cwd = Some(folder.path().into());
    settings.timeout_s = TIMEOUT_S;
    settings
}

fn caller() -> Caller {
    crate::testing::caller(".".into())
}

/// Moves the clock on by `count` times the hook's timeout.
async fn pass_timeouts(count: u32) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs((count * TIMEOUT_S).into())).await;
    tokio::time::resume();
}

impl Fixture {
    fn start(script: &str) -> Self {
        Self::start_with(script, |_| ())
    }

    fn start_with(script: &str, change: impl FnOnce(&mut HookSettings)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        assert!(Command::new("mkfifo").arg(folder.path().join("fifo")).status().unwrap().success());
        let mut settings = settings(script, &folder);
        change(&mut settings);
        Self { hook: ProgramHook::start(settings), folder }
    }

    /// Asks `before_send` about `text`. Returns the replacement, or else describes the outcome.
    async fn send(&self, text: &str) -> String {
        match self.hook.before_send(text, &caller()).await {
            Ok(HookAction::Replace(text)) => text,
            Ok(action) => format!("{action:?}"),
            Err(error) => format!("error: {error}"),
        }
    }

    /// Waits until the script has opened the FIFO for writing, and every process has closed it again.
    async fn wait_for_script(&self) {
        let fifo = self.folder.path().join("fifo");
        spawn_blocking(|| fs::read(fifo)).await.unwrap().unwrap();
    }

    /// Lets a script go on that is reading from the FIFO.
    async fn release_script(&self) {
        let fifo = self.folder.path().join("fifo");
        spawn_blocking(|| fs::write(fifo, "\n")).await.unwrap().unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn start_count(&self) -> usize {
        self.read("starts").lines().count()
    }
}
