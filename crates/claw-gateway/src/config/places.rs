//! Reads only where things are stored. That needs few of the config's variables, which an operator's shell often lacks.

use std::{collections::BTreeMap, path::PathBuf};

use claw_agent::Language;
use claw_protocol::{AgentId, Secret};

use super::{
    Config, ConfigError, Env, Secrets, Source,
    agents::{MAIN, default_workspace, inherited_workspace},
    env, gateway,
    redacted::refuse_marks,
    section::check_name,
    tree::{self, Document, Kind, Node},
};
use crate::{DataDir, error::Problem};

/// Reads single keys of a config.
struct Reader<'a> {
    source: &'a Source,
    document: Document,
    secrets: Secrets,
    env: Env<'a>,
}

impl Config {
    /// Like [`data_dir`](Self::data_dir), but works despite mistakes elsewhere in the file and variables that are not
    /// set.
    ///
    /// It fails where a syntax error may hide `gateway.data_dir`, since a guess could open another gateway's store.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or if `gateway.data_dir` or `gateway.store` cannot be worked out.
    pub fn data_dir_only(source: &Source, env: Env<'_>) -> Result<DataDir, ConfigError> {
        Reader::new(source, env)?.data_dir()
    }

    /// Returns `gateway.language`, if the file has it. It works despite any mistake that does not hide that key.
    pub fn language_only(source: &Source, env: Env<'_>) -> Option<Language> {
        let reader = Reader::new(source, env).ok()?;
        let node = reader.document.root.get("gateway")?.get("language");
        serde_json::from_value(reader.text("gateway.language", node).ok()??.into()).ok()
    }

    /// Returns each agent's workspace. Like [`data_dir_only`](Self::data_dir_only), it works despite variables that are
    /// not set elsewhere in the file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, has a syntax error, or if the data folder, an id or a workspace cannot be
    /// worked out.
    pub fn workspaces_only(
        source: &Source,
        env: Env<'_>,
    ) -> Result<BTreeMap<AgentId, PathBuf>, ConfigError> {
        Reader::new(source, env)?.workspaces()
    }
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source, env: Env<'a>) -> Result<Self, ConfigError> {
        let document = tree::parse(&source.read()?);
        // The secrets file may be wrong or unreadable too. If a variable is missing because of that, it is reported when
        // it is needed.
        let secrets = Secrets::read(source).unwrap_or_default();
        Ok(Self { source, document, secrets, env })
    }

    fn data_dir(&self) -> Result<DataDir, ConfigError> {
        let section = self.document.root.get("gateway");
        let data_dir = section.and_then(|section| section.get("data_dir"));
        let path = match self.path("gateway.data_dir", data_dir)? {
            Some(path) => path,
            None if !self.document.complete => return Err(self.syntax_error()),
            None => env::claw_home(&|name| self.variable(name))
                .ok_or_else(|| self.error("gateway.data_dir", data_dir, gateway::NO_DATA_DIR))?,
        };
        let store = section.and_then(|section| section.get("store"));
        let url = gateway::store(self.text("gateway.store", store)?.map(Secret::from));
        let url = url.map_err(|why| self.error("gateway.store", store, &why))?;
        Ok(DataDir::new(path).with_database(url))
    }

    fn workspaces(&self) -> Result<BTreeMap<AgentId, PathBuf>, ConfigError> {
        if !self.document.complete {
            return Err(self.syntax_error());
        }
        let data_dir = self.data_dir()?;
        let section = self.document.root.get("agents");
        let defaults = section.and_then(|section| section.get("defaults"));
        let inherited = self.path(
            "agents.defaults.workspace",
            defaults.and_then(|defaults| defaults.get("workspace")),
        )?;
        let entries: Vec<_> =
            match section.and_then(|section| section.get("list")).map(|list| &list.kind) {
                Some(Kind::List(entries)) if !entries.is_empty() => {
                    entries.iter().map(|entry| Some(&**entry)).collect()
                }
                _ => vec![None],
            };

        let mut workspaces = BTreeMap::new();
        for entry in &entries {
            let id = entry.and_then(|entry| entry.get("id"));
            let name = self.text("agents.list.id", id)?.unwrap_or_else(|| MAIN.into());
            check_name(&name, workspaces.keys().map(AgentId::as_str))
                .map_err(|why| self.error("agents.list.id", id, &why))?;
            let id = AgentId::from(name);
            let own = entry.and_then(|entry| entry.get("workspace"));
            let workspace = match (self.path("agents.list.workspace", own)?, &inherited) {
                (Some(path), _) => path,
                (None, Some(path)) if own.is_none() => {
                    inherited_workspace(path, &id, entries.len() > 1)
                }
                (None, _) => default_workspace(data_dir.path(), &id),
            };
            workspaces.insert(id, workspace);
        }
        Ok(workspaces)
    }

    fn path(&self, key: &str, node: Option<&Node>) -> Result<Option<PathBuf>, ConfigError> {
        let Some(text) = self.text(key, node)? else { return Ok(None) };
        let path = env::resolve_path(&text, &self.source.folder(), &|name| self.variable(name));
        path.map(Some).map_err(|why| self.error(key, node, &why))
    }

    fn text(&self, key: &str, node: Option<&Node>) -> Result<Option<String>, ConfigError> {
        match node.map(|node| &node.kind) {
            Some(Kind::Scalar { text, .. }) => {
                refuse_marks(text).map_err(|why| self.error(key, node, why))?;
                let expanded = env::expand(text, &|name| self.variable(name));
                expanded
                    .map(|expanded| Some(expanded.text))
                    .map_err(|errors| self.error(key, node, &errors.join("; ")))
            }
            None | Some(Kind::Null) => Ok(None),
            Some(_) => Err(self.error(key, node, "must be text")),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.secrets.after(self.env, name)
    }

    fn error(&self, key: &str, node: Option<&Node>, message: &str) -> ConfigError {
        let problem = Problem::new(node.map(|node| node.line), format!("{key}: {message}"));
        ConfigError::new(self.source.path(), vec![problem])
    }

    fn syntax_error(&self) -> ConfigError {
        ConfigError::new(self.source.path(), self.document.problems.clone())
    }
}
