//! `multipart/form-data`, in which platforms take uploads.

use reqwest::RequestBuilder;

/// A form of text fields and files. Names and file names cannot break out of their headers.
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

    /// Adds a file.
    pub fn file(self, name: &str, file_name: &str, bytes: &[u8]) -> Self {
        let (name, file_name) = (header_safe(name), header_safe(file_name));
        self.part(&format!("name=\"{name}\"; filename=\"{file_name}\"\r\nContent-Type: application/octet-stream"), bytes)
    }

    /// Makes the form the body of `request`. It can be used again, as when a token has to be renewed.
    pub fn fill(&self, request: RequestBuilder) -> RequestBuilder {
        let Self { boundary, body } = self;
        let request =
            request.header("content-type", format!("multipart/form-data; boundary={boundary}"));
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
        let form = Form { boundary: "b".into(), body: Vec::new() }.text("kind", "x").file(
            "media",
            "报告\"\r\nX: y",
            b"1",
        );
        assert_eq!(
            String::from_utf8(form.body).unwrap(),
            "--b\r\nContent-Disposition: form-data; name=\"kind\"\r\n\r\nx\r\n\
             --b\r\nContent-Disposition: form-data; name=\"media\"; filename=\"报告___X: y\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n1\r\n"
        );
    }
}
