//! The MCP servers of one config.

#[cfg(not(feature = "mcp"))]
pub(crate) use self::absent::McpServers;
#[cfg(feature = "mcp")]
pub(crate) use self::present::McpServers;

#[cfg(feature = "mcp")]
mod present {
    use std::{
        collections::{BTreeMap, BTreeSet},
        sync::Arc,
    };

    use claw_protocol::{Masker, tool::Toolbox};
    use claw_tools::mcp::{self, Server, Status};
    use futures::future::join_all;
    use serde_json::{Value, json};

    use crate::config::Config;

    #[derive(Clone, Default)]
    pub(crate) struct McpServers {
        by_name: BTreeMap<String, Arc<Server>>,
        masker: Masker,
    }

    impl McpServers {
        /// Returns the servers of `config`. Those that are here with the same settings are kept, and the rest start.
        pub(crate) fn next(&self, config: &Config) -> Self {
            let by_name = config.tools.servers.iter().map(|(name, settings)| {
                let server = match self.by_name.get(name) {
                    Some(server) if server.settings() == settings => Arc::clone(server),
                    _ => Arc::new(Server::start(name, settings.clone())),
                };
                let named = config.presets.values().flat_map(|p| p.tools.iter().chain(&p.approve));
                let prefix = mcp::prefix(name);
                let own: BTreeSet<_> = named.filter(|tool| tool.starts_with(&prefix)).collect();
                server.expect(own.into_iter().cloned().collect());
                (name.clone(), server)
            });
            Self { by_name: by_name.collect(), masker: config.masker.clone() }
        }

        /// Stops those that `next` has not kept, and waits for them.
        pub(crate) async fn retire(&self, next: &Self) {
            let is_kept = |server| next.by_name.values().any(|kept| Arc::ptr_eq(kept, server));
            let retired = self.by_name.values().filter(|&server| !is_kept(server));
            join_all(retired.map(|server| server.stop())).await;
        }

        pub(crate) fn toolboxes(&self) -> Vec<Arc<dyn Toolbox>> {
            self.by_name.values().map(|server| Arc::clone(server) as _).collect()
        }

        pub(crate) fn health(&self) -> Value {
            let statuses = self.by_name.iter().map(|(name, server)| {
                let mut status = server.status();
                if let Status::Down { reason } = &mut status {
                    *reason = self.masker.mask(reason).into_owned();
                }
                let mut status = json!(status);
                status["tool_names"] = json!(server.tool_names());
                let warnings = server.warnings();
                status["warnings"] = warnings.iter().map(|it| self.masker.mask(it)).collect();
                (name.clone(), status)
            });
            Value::Object(statuses.collect())
        }
    }
}

/// Without the feature, a config that has servers is refused.
#[cfg(not(feature = "mcp"))]
mod absent {
    use std::sync::Arc;

    use claw_protocol::tool::Toolbox;
    use serde_json::{Value, json};

    use crate::config::Config;

    #[derive(Clone, Default)]
    pub(crate) struct McpServers {}

    impl McpServers {
        pub(crate) fn next(&self, _: &Config) -> Self {
            Self {}
        }

        pub(crate) async fn retire(&self, _: &Self) {}

        pub(crate) fn toolboxes(&self) -> Vec<Arc<dyn Toolbox>> {
            Vec::new()
        }

        pub(crate) fn health(&self) -> Value {
            json!({})
        }
    }
}
