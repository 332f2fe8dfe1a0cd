//! What the tests of the built-in tools share.

use std::{fs, path::PathBuf};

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
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = Self { caller: caller(root.join("agent")), _folder: folder, root };
        home.put("claw.yaml", "test-key");
        home.put("agent/persona/base.md", "test-key");
        home.put("agent/skills/tea/SKILL.md", "steep");
        fs::create_dir(home.at("agent/files")).unwrap();
        home
    }

    pub(crate) fn at(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    pub(crate) fn get(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }
}

pub(crate) fn caller(workspace: PathBuf) -> Caller {
    let address =
        Address { account: AccountId::new("onebot", "default"), chat: Chat::private("200001") };
    Caller::new("main".into(), address, Sender::new("200001", "tester"), workspace)
}
