//! What the tests of the built-in tools share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use claw_protocol::{AccountId, Address, Chat, Sender, tool::Caller};
use tempfile::TempDir;

/// A data folder that holds a config file and a workspace with one skill.
pub(crate) struct Home {
    _folder: TempDir,
    root: PathBuf,
    pub(crate) caller: Caller,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    /// Returns a home in which another chat has received a file, and whose caller may see only `received/ours`.
    pub(crate) fn with_another_chat() -> Self {
        let mut home = Self::new();
        home.write("agent/files/received/theirs/note", "their words");
        home.caller.only_received = Some("received/ours".into());
        home
    }

    /// Returns a home in a new folder of `parent`.
    pub(crate) fn inside(parent: &Path) -> Self {
        let folder = TempDir::new_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = Self { caller: caller(root.join("agent")), _folder: folder, root };
        home.write("claw.yaml", "test-key");
        home.write("agent/persona/base.md", "test-key");
        home.write("agent/skills/tea/SKILL.md", "steep");
        fs::create_dir(home.path("agent/files")).unwrap();
        home
    }

    /// Returns the absolute path of `path` in the data folder.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }
}

/// Returns a caller in a private chat, whose agent has the given workspace.
pub(crate) fn caller(workspace: PathBuf) -> Caller {
    let address =
        Address { account: AccountId::new("onebot", "default"), chat: Chat::private("200001") };
    Caller::new("main".into(), address, Sender::new("200001", "tester"), workspace)
}

/// Returns a Word file that holds `markdown`.
#[cfg(feature = "documents")]
pub(crate) fn docx(markdown: &str) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    let format = office_oxide::DocumentFormat::Docx;
    office_oxide::create::create_from_markdown_to_writer(markdown, format, &mut file).unwrap();
    file.into_inner()
}
