//! Asks a provider which models it serves.

use claw_transport::http::Method;
use serde::Deserialize;

use crate::{Failure, ModelError, provider::Provider};

/// The most bytes in a list. OpenRouter's, with a description of each model, has about one MiB.
const MAX_LIST_BYTES: u64 = 16 << 20;

/// Most servers wrap their list. Some, such as Together's, do not.
#[derive(Deserialize)]
#[serde(untagged)]
enum List {
    Wrapped { data: Option<Vec<Listed>>, object: Option<String> },
    Bare(Vec<Listed>),
}

#[derive(Deserialize)]
struct Listed {
    id: String,
}

/// Returns what `provider` calls its models, in order.
pub(crate) async fn list(provider: &Provider) -> Result<Vec<String>, ModelError> {
    let endpoint = provider.endpoint(provider.route.api).at(provider.route.models_url());
    let body =
        endpoint.with_method(Method::GET).exchange(|request| request, MAX_LIST_BYTES).await?;
    parse(&body).ok_or_else(|| {
        ModelError::new(Failure::Misconfigured, "the answer is no list of models; check `base_url`")
    })
}

fn parse(body: &[u8]) -> Option<Vec<String>> {
    let models = match serde_json::from_slice(body).ok()? {
        List::Wrapped { data: Some(models), .. } | List::Bare(models) => models,
        // Ollama without any model writes `"data": null`.
        List::Wrapped { data: None, object } => {
            object.filter(|it| it == "list").map(|_| Vec::new())?
        }
    };
    // Gemini lists `models/NAME`, and is asked for `NAME`.
    let names = models.iter().map(|model| model.id.strip_prefix("models/").unwrap_or(&model.id));
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort();
    names.dedup();
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_list_is_read_in_the_forms_that_servers_write() {
        assert_eq!(parse(br#"{"data":[{"id":"models/b"},{"id":"a/x"}]}"#).unwrap(), ["a/x", "b"]);
        assert_eq!(parse(br#"[{"id":"a"},{"id":"a"}]"#).unwrap(), ["a"]);
        assert_eq!(parse(br#"{"object":"list","data":null}"#), Some(Vec::new()));
        assert_eq!(parse(br#"{"error":"no such route"}"#), None);
        assert_eq!(parse(b"<html>"), None);
    }
}
