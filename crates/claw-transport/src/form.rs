//! The `multipart/form-data` encoding, which platforms use for uploads.

use reqwest::{RequestBuilder, header::CONTENT_TYPE};

/// A multipart form of text fields and files.
///
/// Quotes, backslashes and control characters in a name are replaced, so that a name cannot inject a header.
///
/// ```
/// use claw_transport::{
///     Form,
///     http::{Http, Method},
/// };
///
/// # fn main() -> Result<(), claw_transport::TransportError> {
/// let form = Form::default().text("kind", "report").file("file", "report.txt", b"All is well.");
/// let request = Http::with_proxy(None)?.request(Method::POST, "http://localhost/upload")?;
/// let request = form.fill(request);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Form {
    boundary: String,
    body: Vec<u8>,
}

impl Form {
    /// Adds a text field.
    pub fn text(self, name: &str, value: &str) -> Self {
        self.part(&format!("name=\"{}\"", header_safe(name)), value.as_bytes())
    }

    /// Adds a file of no particular type.
    pub fn file(self, name: &str, file_name: &str, bytes: &[u8]) -> Self {
        self.typed_file(name, file_name, "application/octet-stream", bytes)
    }

    /// Adds a file whose type is `media_type`, such as `audio/ogg`.
    pub fn typed_file(self, name: &str, file_name: &str, media_type: &str, bytes: &[u8]) -> Self {
        let name = header_safe(name);
        let file_name = header_safe(file_name);
        let disposition = format!("name=\"{name}\"; filename=\"{file_name}\"");
        self.part(&format!("{disposition}\r\nContent-Type: {}", header_safe(media_type)), bytes)
    }

    /// Sets the form as the body of `request`. The form can be used again, for example to retry with a new token.
    pub fn fill(&self, request: RequestBuilder) -> RequestBuilder {
        let Self { boundary, body } = self;
        // Unlike `header`, `headers` replaces a type that the request has already. The boundary is always valid there.
        let content_type = format!("multipart/form-data; boundary={boundary}").parse().ok();
        let request =
            request.headers(content_type.into_iter().map(|value| (CONTENT_TYPE, value)).collect());
        request.body([body, format!("--{boundary}--\r\n").as_bytes()].concat())
    }

    fn part(mut self, disposition: &str, bytes: &[u8]) -> Self {
        let head =
            format!("--{}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n", self.boundary);
        self.body.extend([head.as_bytes(), bytes, b"\r\n"].concat());
        self
    }
}

impl Default for Form {
    fn default() -> Self {
        Self { boundary: format!("claw{:032x}", fastrand::u128(..)), body: Vec::new() }
    }
}

fn header_safe(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_stays_in_its_header() {
        let empty = Form { boundary: "b".into(), body: Vec::new() };
        let form = empty.text("kind", "x").file("media", "报告\"\r\nX: y", b"1");
        assert_eq!(
            String::from_utf8(form.body).unwrap(),
            "--b\r\nContent-Disposition: form-data; name=\"kind\"\r\n\r\nx\r\n\
             --b\r\nContent-Disposition: form-data; name=\"media\"; filename=\"报告___X: y\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n1\r\n"
        );
    }
}
