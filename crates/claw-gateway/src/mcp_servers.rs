//! The MCP servers of one config.

#[cfg(not(feature = "mcp"))]
pub(crate) use self::disabled::McpServers;
#[cfg(feature = "mcp")]
pub(crate) use self::enabled::McpServers;

#[cfg(feature = "mcp")]
mod enabled {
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
        /// Returns the servers of `config`. A running server with the same settings is kept, and the others are
        /// started.
        pub(crate) fn next(&self, config: &Config) -> Self {
            let by_name = config.tools.servers.iter().map(|(name, settings)| {
                let server = match self.by_name.get(name) {
                    Some(server) if server.settings() == settings => Arc::clone(server),
                    _ => Arc::new(Server::start(name, settings.clone())),
                };
                let named = config
                    .presets
                    .values()
                    .flat_map(|preset| preset.tools.iter().chain(&preset.approve));
                let prefix = mcp::prefix(name);
                let expected: BTreeSet<_> =
                    named.filter(|tool| tool.starts_with(&prefix)).collect();
                server.expect(expected.into_iter().cloned().collect());
                (name.clone(), server)
            });
            Self { by_name: by_name.collect(), masker: config.masker.clone() }
        }

        /// Stops the servers that `next` has not kept, and waits until they have ended.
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
                status["warnings"] =
                    warnings.iter().map(|warning| self.masker.mask(warning)).collect();
                (name.clone(), status)
            });
            Value::Object(statuses.collect())
        }
    }
}

/// Without the feature, a config that has servers is refused.
#[cfg(not(feature = "mcp"))]
mod disabled {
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
