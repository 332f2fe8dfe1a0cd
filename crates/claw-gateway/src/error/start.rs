//! Why a gateway does not start.

use std::{io, net::SocketAddr, path::PathBuf};

use claw_protocol::adapter::SettingsError;
use claw_store::StoreError;

use super::ConfigError;

/// Why a gateway did not start. Nothing was received or sent, and its locks and ports are released.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The config has mistakes.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Another gateway holds the data folder.
    #[error("another gateway, or a `claw chat`, is using {}; stop it, or set another gateway.data_dir", .0.display())]
    InUse(PathBuf),
    /// The data folder, or a file in it, cannot be used.
    #[error("cannot use {}: {error}", path.display())]
    File {
        /// The folder or the file.
        path: PathBuf,
        /// The system's reason.
        error: io::Error,
    },
    /// The store cannot be opened or read.
    #[error("cannot open {}: {error}", path.display())]
    Store {
        /// The database.
        path: PathBuf,
        /// The store's reason.
        error: StoreError,
    },
    /// The database that `gateway.store` names cannot be used.
    #[error("gateway.store: {0}")]
    Database(StoreError),
    /// The store that was given to [`GatewayBuilder::store`](crate::GatewayBuilder::store) cannot be used.
    #[error("cannot use the program's own store: {error}")]
    #[non_exhaustive]
    OwnStore {
        /// The store's reason.
        #[source]
        error: StoreError,
    },
    /// `gateway.listen` cannot be bound.
    #[error("gateway.listen: cannot listen on {address}: {error}")]
    Listen {
        /// The configured address.
        address: SocketAddr,
        /// The system's reason.
        error: io::Error,
    },
    /// An account cannot get something that it needs, such as its port.
    #[error(transparent)]
    Account(#[from] SettingsError),
    /// The system has no randomness to make a token from.
    #[error("cannot make up a token ({0}); set gateway.token")]
    Token(io::Error),
}
