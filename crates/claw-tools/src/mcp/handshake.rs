//! Agrees with a server on a version of the protocol.

use std::error::Error;

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ErrorCode, ProtocolVersion, ServerJsonRpcMessage},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt as _},
    transport::Transport,
};
use tokio::sync::oneshot;

use super::connection::{Handler, Session};

/// The SDK's error, boxed because it is large.
pub(super) type HandshakeError = Box<ClientInitializeError>;

/// Asks for the newest protocol with `server/discover`, and falls back on `initialize`.
pub(super) async fn newest(
    handler: Handler,
    transport: impl Transport<RoleClient> + 'static,
) -> Result<Session, HandshakeError> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let newest_or_legacy = ClientLifecycleMode::Auto {
        preferred_versions: preferred_versions.clone(),
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let (owner, mut returned) = oneshot::channel();
    let recoverable = Recoverable { transport: Some(transport), owner: Some(owner) };
    let error = match handler.clone().serve_with_lifecycle(recoverable, newest_or_legacy).await {
        Ok(session) => return Ok(session),
        Err(error) => error,
    };
    // The SDK gives up on `server/discover` after 10 s, and sends `initialize`. A server that starts more slowly still
    // reads the first request, chooses the newest protocol, and therefore refuses `initialize`. By now that server is
    // running, so `server/discover` is sent again on the same transport.
    if let ClientInitializeError::JsonRpcError(refusal) = &error
        && refusal.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION
        && let Ok(transport) = returned.try_recv()
    {
        let discover = ClientLifecycleMode::Discover { preferred_versions };
        return Ok(handler.serve_with_lifecycle(transport, discover).await?);
    }
    Err(error.into())
}

/// Opens with `initialize`, as all clients did before 2026.
pub(super) async fn legacy(
    handler: Handler,
    transport: impl Transport<RoleClient> + 'static,
) -> Result<Session, HandshakeError> {
    Ok(handler.serve_with_lifecycle(transport, ClientLifecycleMode::Initialize).await?)
}

/// Returns whether [`legacy`] may work on a new connection. Some older servers exit, or send a malformed answer, when their
/// first request is one that they do not know.
pub(super) fn may_be_legacy_server(error: &ClientInitializeError) -> bool {
    !matches!(error, ClientInitializeError::LegacyFallbackFailed { fallback, .. }
        if matches!(**fallback, ClientInitializeError::JsonRpcError(_)))
}

/// Returns the most specific error inside `error`. The SDK does not give these as its `source`.
pub(super) fn cause(error: &ClientInitializeError) -> &(dyn Error + 'static) {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause(fallback),
        ClientInitializeError::TransportError { error, .. } => error,
        _ => error,
    }
}

/// A transport that goes back to its owner when it is dropped. The SDK drops it after a failed handshake.
struct Recoverable<T> {
    transport: Option<T>,
    owner: Option<oneshot::Sender<T>>,
}

impl<T> Recoverable<T> {
    fn transport(&mut self) -> &mut T {
        self.transport.as_mut().expect("the transport is taken only by `drop`")
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Recoverable<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.transport().send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.transport().receive()
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport().close()
    }
}

impl<T> Drop for Recoverable<T> {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take()
            && let Some(transport) = self.transport.take()
        {
            _ = owner.send(transport);
        }
    }
}
