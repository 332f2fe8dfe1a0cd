use std::{fs, path::Path};

use axum::http::StatusCode;
use claw_local::{LocalError, ModelSource, default_cache_dir};
use tempfile::tempdir;

use crate::hub::{Fault, Hub};

fn content() -> Vec<u8> {
    (0..=255).cycle().take(1000).collect()
}

async fn hub() -> Hub {
    Hub::start([("weights.bin", content())].into()).await
}

/// Downloads over the `kept` part of an earlier attempt, and returns the first byte of each request.
async fn check(kept: &[u8], faults: impl IntoIterator<Item = Fault>) -> Result<Vec<usize>, String> {
    let hub = hub().await;
    let folder = tempdir().unwrap();
    let target = folder.path().join("weights.bin");
    let part = folder.path().join("weights.bin.part");
    fs::write(&part, kept).unwrap();
    hub.fail(faults);

    let outcome = hub.repository().download(folder.path()).await;
    assert_eq!(fs::read(target).ok(), outcome.is_ok().then(content));
    assert_eq!(part.exists(), outcome.is_err());
    outcome.map(|()| hub.offsets()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_download_goes_on_where_it_ended() {
    assert_eq!(check(&[], []).await.unwrap(), [0]);
    assert_eq!(check(&content()[..400], []).await.unwrap(), [400]);
    assert!(check(&content(), []).await.unwrap().is_empty());
    assert_eq!(
        check(&[], [Fault::CutAfter(100), Fault::CutAfter(200)]).await.unwrap(),
        [0, 100, 300]
    );
}

#[tokio::test]
async fn a_download_starts_again_when_it_cannot_go_on() {
    assert_eq!(check(&content()[..400], [Fault::IgnoreRange]).await.unwrap(), [400]);
    assert_eq!(check(&[9; 400], []).await.unwrap(), [400, 0]);
    assert_eq!(check(&[9; 2000], []).await.unwrap(), [0]);
}

#[tokio::test]
async fn a_failure_says_why_and_what_to_do() {
    for (faults, words) in [
        (vec![Fault::Body(vec![9; 1000])], "SHA-256"),
        (vec![Fault::Body(vec![9; 1001])], "limit of 1000 bytes"),
        (vec![Fault::Body("<html>".into())], "6 of 1000 bytes"),
        (vec![Fault::Status(StatusCode::BAD_GATEWAY)], "HTTP 502"),
        (vec![Fault::CutAfter(1); 5], "cannot download weights.bin of owner/tiny"),
    ] {
        let error = check(&[], faults).await.unwrap_err();
        assert!(error.contains(words) && error.contains("HF_ENDPOINT"), "{error}");
    }
}

#[tokio::test]
async fn a_mirror_with_only_the_main_branch_will_do() {
    let hub = hub().await;
    let folder = tempdir().unwrap();
    hub.state.send_modify(|state| state.only_main = true);
    hub.repository().download(folder.path()).await.unwrap();
    assert_eq!(fs::read(folder.path().join("weights.bin")).unwrap(), content());
}

#[tokio::test]
async fn a_file_is_fetched_once_unless_it_is_cut_short() {
    let hub = hub().await;
    let folder = tempdir().unwrap();
    let repository = hub.repository();
    let download = || repository.download(folder.path());
    tokio::try_join!(download(), download()).unwrap();
    download().await.unwrap();
    assert_eq!(hub.offsets(), [0]);

    fs::write(folder.path().join("weights.bin"), "cut").unwrap();
    download().await.unwrap();
    assert_eq!(hub.offsets(), [0, 0]);
}

#[tokio::test]
async fn the_default_model_comes_from_the_mirror_that_is_named() {
    let hub = hub().await;
    let cache = tempdir().unwrap();
    let mirror = hub.url.replace("//", "//user:test-key@");
    let source = ModelSource::default_embedder(cache.path(), &|name| {
        (name == "HF_ENDPOINT").then(|| mirror.clone())
    });
    let error = source.fetch().await.unwrap_err();
    let said = format!("{error} {source:?}");
    assert!(said.contains("HTTP 404") && !said.contains("test-key"), "{said}");
}

#[test]
fn the_cache_belongs_to_the_user() {
    let find = |variables: &[(&str, &str)]| {
        default_cache_dir(&|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into())
        })
    };
    assert_eq!(find(&[("HOME", "/h"), ("CLAW_CACHE", "/c")]).unwrap(), Path::new("/c"));
    assert_eq!(find(&[("CLAW_CACHE", "")]), Err(LocalError::NoCache));
    if cfg!(target_os = "linux") {
        assert_eq!(
            find(&[("HOME", "/h"), ("XDG_CACHE_HOME", "/x")]).unwrap(),
            Path::new("/x/claw")
        );
        assert_eq!(
            find(&[("HOME", "/h"), ("XDG_CACHE_HOME", "x")]).unwrap(),
            Path::new("/h/.cache/claw")
        );
    }
}
