//! The routes that read and save personas and notebooks.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read as _, Write as _},
    path::{Path as FilePath, PathBuf},
};

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use claw_protocol::{Address, AgentId};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, memory};
use crate::{state::Shared, token};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChatQuery {
    chat: Option<Address>,
}

/// New contents, and the version of the file that they were made from.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    text: String,
    version: String,
}

pub(super) async fn read(
    State(shared): AppState,
    Path((agent, name)): Path<(AgentId, String)>,
    Query(ChatQuery { chat }): Query<ChatQuery>,
) -> ApiResult {
    let (path, limit) = locate(&shared, &agent, &name, chat.as_ref())?;
    let text = blocking(move || contents(&path, limit)).await?;
    // The secret would be masked in the answer, and saving that text would write the mask over the secret.
    if shared.config().masker.mask(&text) != text {
        return Err(ApiError::conflict(
            "this file holds a configured secret; edit it on the server",
        ));
    }
    let version = token::version(&shared.signing_key(), text.as_bytes());
    Ok(Json(json!({ "text": text, "version": version, "max_bytes": limit })))
}

pub(super) async fn write(
    State(shared): AppState,
    caller: Caller,
    Path((agent, name)): Path<(AgentId, String)>,
    Query(ChatQuery { chat }): Query<ChatQuery>,
    Json(edit): Json<Edit>,
) -> ApiResult {
    let (path, limit) = locate(&shared, &agent, &name, chat.as_ref())?;
    let key = shared.signing_key();
    if edit.text.len() > limit {
        let message = format!("{name} may have at most {limit} bytes");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let version = token::version(&key, edit.text.as_bytes());
    blocking(move || {
        replace(&path, edit.text.as_bytes(), || {
            Ok(token::version(&key, contents(&path, limit)?.as_bytes()) == edit.version)
        })
    })
    .await?;
    caller.record("edit", format!("{} {name}", memory::scope(&agent, chat.as_ref()))).await;
    Ok(Json(json!({ "version": version })))
}

/// Replaces a file whole, keeping its permissions and any link to it. `is_unchanged` is asked at the last moment.
pub(super) fn replace(
    path: &FilePath,
    bytes: &[u8],
    is_unchanged: impl FnOnce() -> Result<bool, ApiError>,
) -> Result<(), ApiError> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let temporary = path.with_extension(token::generate().map_err(io_error(&path))?.expose());
    let write_temporary = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = crate::data_dir::owner_only().create_new(true).open(&temporary)?;
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes).and_then(|()| file.sync_all())
    };
    let result = write_temporary().map_err(io_error(&path)).and_then(|()| match is_unchanged()? {
        true => crate::data_dir::rename(&temporary, &path).map_err(io_error(&path)),
        false => Err(changed()),
    });
    result.inspect_err(|_| _ = fs::remove_file(&temporary))
}

pub(super) fn changed() -> ApiError {
    ApiError::conflict("the file has changed since it was read; load it again")
}

/// Runs `work` on a thread that may block.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)?
}

/// Returns a file's path, and the largest size in bytes at which it can be edited.
fn locate(
    shared: &Shared,
    agent: &AgentId,
    name: &str,
    chat: Option<&Address>,
) -> Result<(PathBuf, usize), ApiError> {
    let (folder, limit) = match name {
        "base.md" | "profile.md" | "world.md" => ("persona".into(), 64 << 10),
        "MEMORY.md" => (memory::scope(agent, chat).folder(), 64 << 10),
        "HISTORY.md" => (memory::scope(agent, chat).folder(), 512 << 10),
        _ => return Err(ApiError::not_found("editable file", name)),
    };
    Ok((memory::agent(shared, agent)?.workspace.join(folder).join(name), limit))
}

fn contents(path: &FilePath, limit: usize) -> Result<String, ApiError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(io_error(path)(error)),
        Ok(length) if length > limit => {
            let message = format!("the file has over {limit} bytes; edit it on the server");
            return Err(ApiError::conflict(message));
        }
        _ => {}
    }
    claw_memory::decode_text(&bytes).map_err(ApiError::conflict)
}

fn io_error(path: &FilePath) -> impl FnOnce(io::Error) -> ApiError {
    move |error| ApiError::internal(format!("{}: {error}", path.display()))
}
