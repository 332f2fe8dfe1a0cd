//! A stand-in's HTTP server.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    io,
};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse as _, Response},
};
use bytes::Bytes;
use multer::Multipart;
use serde_json::Value;
use url::form_urlencoded;

use super::{Servers, Shared};

/// A request that has been read whole.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
    /// The fields of its body, if that is a well-formed multipart form.
    pub parts: Option<Vec<Part>>,
}

/// One field of a multipart form.
#[derive(Debug)]
#[non_exhaustive]
pub struct Part {
    /// The field's name.
    pub name: String,
    /// The name of the file in it, if it is one.
    pub file_name: Option<String>,
    /// The type that it says it has, or an empty string.
    pub content_type: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl Servers {
    /// Answers HTTP requests with `respond`, and returns the server's URL. A body of over `max_bytes` gets HTTP 413.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn http<F>(
        &mut self,
        max_bytes: usize,
        respond: impl Fn(Request) -> F + Clone + Send + Sync + 'static,
    ) -> io::Result<String>
    where
        F: Future<Output = Response> + Send,
    {
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let mut request = Request { method, uri, headers, body, parts: None };
            request.parts =
                read_parts(request.header("content-type"), request.body.clone()).await.ok();
            respond(request).await
        };
        let router = Router::new().fallback(handle).layer(DefaultBodyLimit::max(max_bytes));
        let address =
            self.listen(|listener| async { _ = axum::serve(listener, router).await }).await?;
        Ok(format!("http://{address}"))
    }
}

impl<S: Send + Sync + 'static> Shared<S> {
    /// Returns a handler for [`Servers::http`] that answers each request at once, from the state.
    pub fn responder(
        &self,
        respond: fn(&mut S, &Request) -> Response,
    ) -> impl Fn(Request) -> Ready<Response> + Clone + use<S> {
        let state = self.clone();
        move |request| ready(state.change(|state| respond(state, &request)))
    }
}

impl Request {
    /// Returns a header, or an empty string if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Returns the decoded fields of the query, and then those of the body if that is a URL-encoded form.
    pub fn fields(&self) -> Vec<(String, String)> {
        let is_form = self.header("content-type").starts_with("application/x-www-form-urlencoded");
        let query = form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        let form = form_urlencoded::parse(if is_form { &self.body } else { &[] });
        query.into_owned().chain(form.into_owned()).collect()
    }

    /// Returns the first of the [`fields`](Self::fields) with this name.
    pub fn field(&self, name: &str) -> Option<String> {
        self.fields().into_iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// Returns the body if it is JSON and says so.
    pub fn json(&self) -> Option<Value> {
        let is_json = self.header("content-type").starts_with("application/json");
        serde_json::from_slice(&self.body).ok().filter(|_| is_json)
    }

    /// Returns the field of a multipart form with this name.
    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().flatten().find(|part| part.name == name)
    }
}

/// Returns a response with this status and a JSON body.
pub fn json_response(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [("content-type", "application/json")], body.to_string()).into_response()
}

async fn read_parts(content_type: &str, body: Bytes) -> multer::Result<Vec<Part>> {
    let body = futures::stream::iter([Ok::<_, Infallible>(body)]);
    let mut form = Multipart::new(body, multer::parse_boundary(content_type)?);
    let mut parts = Vec::new();
    while let Some(field) = form.next_field().await? {
        let name = field.name().unwrap_or_default().into();
        let file_name = field.file_name().map(Into::into);
        let content_type = field.content_type().map(ToString::to_string).unwrap_or_default();
        parts.push(Part { name, file_name, content_type, bytes: field.bytes().await?.into() });
    }
    Ok(parts)
}
