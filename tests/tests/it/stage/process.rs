//! A running `claw`, and what it prints.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt as _, AsyncRead, AsyncWriteExt as _, BufReader},
    process::{Child, Command},
    sync::watch,
};

use super::soon;

/// A child process, which is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    pub(crate) out: Lines,
    pub(crate) err: Lines,
}

/// The lines that a process has printed on one stream so far.
#[derive(Clone)]
pub(crate) struct Lines(watch::Receiver<Vec<String>>);

/// The exit code and the output of a process that has ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Process {
    pub(crate) fn spawn(command: Command) -> Self {
        Self::labelled("", command)
    }

    /// Starts a process whose lines appear in the test's output with `label` before them.
    pub(crate) fn labelled(label: &str, mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let out = Lines::follow(label.into(), child.stdout.take().unwrap());
        let err = Lines::follow(label.into(), child.stderr.take().unwrap());
        Self { child, out, err }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub(crate) async fn input(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    pub(crate) async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    /// Kills it as `kill -9` does.
    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Closes its input and waits for its end.
    pub(crate) async fn end(mut self) -> Ended {
        let code = soon(self.child.wait()).await.unwrap().code();
        Ended { code, out: self.out.all().await, err: self.err.all().await }
    }
}

impl Lines {
    /// Waits until `count` lines contain `words`, and returns the last of them.
    pub(crate) async fn nth(&self, count: usize, words: &str) -> String {
        let find = |lines: &Vec<String>| {
            lines.iter().filter(|line| line.contains(words)).nth(count - 1).cloned()
        };
        let mut lines = self.0.clone();
        let found = soon(lines.wait_for(|lines| find(lines).is_some())).await;
        let lines = found.unwrap_or_else(|_| panic!("it ended without saying {words:?}"));
        find(&lines).unwrap()
    }

    /// Waits for the first line that contains `words`, and returns it.
    pub(crate) async fn says(&self, words: &str) -> String {
        self.nth(1, words).await
    }

    /// Returns the lines so far that contain `words`.
    pub(crate) fn containing(&self, words: &str) -> Vec<String> {
        self.0.borrow().iter().filter(|line| line.contains(words)).cloned().collect()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.has_changed().is_err()
    }

    /// Waits for the end of the stream, and returns all of it.
    async fn all(mut self) -> String {
        while self.0.changed().await.is_ok() {}
        self.0.borrow().join("\n")
    }

    fn follow(label: String, stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut lines = BufReader::new(stream).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                // The test harness shows this only if the test fails.
                println!("{label}{line}");
                sender.send_modify(|all| all.push(line));
            }
        });
        Self(receiver)
    }
}

impl Ended {
    /// Checks the exit code, and that each of `words` was printed on either stream.
    #[track_caller]
    pub(crate) fn expect(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for word in words {
            assert!(self.out.contains(word) || self.err.contains(word), "{word:?}: {self:#?}");
        }
        self
    }
}
