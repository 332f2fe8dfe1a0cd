//! A model hub on loopback. Like Hugging Face, it sends each request on to another origin.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    sync::Arc,
};

use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse as _, Redirect, Response},
    routing::get,
};
use claw_local::{PinnedFile, Repository};
use futures::{StreamExt as _, stream};
use sha2::{Digest as _, Sha256};
use tokio::{net::TcpListener, sync::watch};

pub(crate) type Files = BTreeMap<&'static str, Vec<u8>>;

pub(crate) struct Hub {
    pub url: String,
    pub state: watch::Sender<HubState>,
    files: Arc<Files>,
}

#[derive(Default)]
pub(crate) struct HubState {
    /// Each file that was asked for, with the first byte wanted.
    pub requests: Vec<(String, usize)>,
    /// What goes wrong with the next requests, one each.
    pub faults: VecDeque<Fault>,
    pub only_main: bool,
    pub held: bool,
}

#[derive(Clone)]
pub(crate) enum Fault {
    CutAfter(usize),
    IgnoreRange,
    Body(Vec<u8>),
    Status(StatusCode),
}

type Shared = State<(watch::Sender<HubState>, Arc<Files>)>;

impl Hub {
    pub(crate) async fn start(files: Files) -> Self {
        let state = watch::Sender::new(HubState::default());
        let files = Arc::new(files);
        let storage = Router::new().route("/{revision}/{*file}", get(serve));
        let storage = listen(storage.with_state((state.clone(), files.clone()))).await;
        let redirect = |Path(rest): Path<String>| async move {
            Redirect::temporary(&format!("{storage}/{rest}"))
        };
        let url = listen(Router::new().route("/owner/tiny/resolve/{*rest}", get(redirect))).await;
        Self { url, state, files }
    }

    pub(crate) fn repository(&self) -> Repository {
        let pinned = self.files.iter().map(|(path, bytes)| {
            PinnedFile::new(path, bytes.len() as u64, &format!("{:x}", Sha256::digest(bytes)))
        });
        Repository::new(&format!("{}/", self.url), "owner/tiny", "c0ffee", pinned)
    }

    pub(crate) fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.send_modify(|state| state.faults.extend(faults));
    }

    /// Returns the first byte that each request wanted.
    pub(crate) fn offsets(&self) -> Vec<usize> {
        self.state.borrow().requests.iter().map(|(_, from)| *from).collect()
    }
}

async fn listen(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn serve(
    State((state, files)): Shared,
    Path((revision, file)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let served = if state.borrow().only_main { "main" } else { "c0ffee" };
    let Some(bytes) = files.get(file.as_str()).filter(|_| revision == served) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let from = headers.get("range").map_or(0, |range| {
        let range = range.to_str().unwrap().strip_prefix("bytes=").unwrap();
        range.strip_suffix('-').unwrap().parse().unwrap()
    });
    let mut fault = None;
    state.send_modify(|state| {
        state.requests.push((file, from));
        fault = state.faults.pop_front();
    });
    state.subscribe().wait_for(|state| !state.held).await.unwrap();

    let body = match fault {
        Some(Fault::Status(status)) => return status.into_response(),
        Some(Fault::Body(body)) => return body.into_response(),
        Some(Fault::IgnoreRange) => return bytes.clone().into_response(),
        _ if from >= bytes.len() => return StatusCode::RANGE_NOT_SATISFIABLE.into_response(),
        Some(Fault::CutAfter(count)) => {
            let cut = stream::once(async {
                // What came before has to reach the wire first.
                tokio::task::yield_now().await;
                Err(io::Error::other("cut"))
            });
            Body::from_stream(stream::iter([Ok(bytes[from..][..count].to_vec())]).chain(cut))
        }
        None => Body::from(bytes[from..].to_vec()),
    };
    if from == 0 {
        return body.into_response();
    }
    let range = format!("bytes {from}-{}/{}", bytes.len() - 1, bytes.len());
    (StatusCode::PARTIAL_CONTENT, [("content-range", range)], body).into_response()
}
