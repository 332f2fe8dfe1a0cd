//! Where a model's files are.

use std::path::{Path, PathBuf};

use crate::{LocalError, PinnedFile, Repository};

/// A model: an existing folder, or a repository that is downloaded at first use.
#[derive(Clone, Debug)]
pub struct ModelSource {
    folder: PathBuf,
    repository: Option<Repository>,
}

const HUB: &str = "https://huggingface.co";

const EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const EMBEDDER_REVISION: &str = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42";
#[rustfmt::skip]
const EMBEDDER_FILES: [(&str, u64, &str); 6] = [
    ("config.json", 645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
    ("modules.json", 229, "8f4b264b80206c830bebbdcae377e137925650a433b689343a63bdc9b3145460"),
    ("sentence_bert_config.json", 53, "70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f"),
    ("1_Pooling/config.json", 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"),
    ("tokenizer.json", 9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
    ("model.safetensors", 470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
];

const CHAT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const CHAT_MODEL_REVISION: &str = "a10cc1512eabd3dde888204e902eca88bddb4951";
#[rustfmt::skip]
const CHAT_MODEL_FILES: [(&str, u64, &str); 3] = [
    ("config.json", 846, "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee"),
    ("tokenizer.json", 2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
    ("model.safetensors", 723_674_912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"),
];

/// Returns the user's folder for downloads: `CLAW_CACHE`, or else `claw` in the platform's cache folder.
///
/// # Errors
///
/// Fails with [`LocalError::NoCache`] if the environment names neither.
pub fn default_cache_dir(env: &dyn Fn(&str) -> Option<String>) -> Result<PathBuf, LocalError> {
    let path = |name: &str| env(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let platform = if cfg!(windows) {
        path("LOCALAPPDATA")
    } else if cfg!(target_os = "macos") {
        path("HOME").map(|home| home.join("Library/Caches"))
    } else {
        // The XDG specification says to ignore a relative path.
        let chosen = path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        chosen.or_else(|| path("HOME").map(|home| home.join(".cache")))
    };
    path("CLAW_CACHE").or(platform.map(|cache| cache.join("claw"))).ok_or(LocalError::NoCache)
}

impl ModelSource {
    /// paraphrase-multilingual-MiniLM-L12-v2, from `HF_ENDPOINT` or else from Hugging Face.
    pub fn default_embedder(cache_dir: &Path, env: &dyn Fn(&str) -> Option<String>) -> Self {
        let files = EMBEDDER_FILES.map(pin);
        Self::repository(cache_dir, Repository::new(&hub(env), EMBEDDER, EMBEDDER_REVISION, files))
    }

    /// SmolLM2-360M-Instruct, from `HF_ENDPOINT` or else from Hugging Face.
    pub fn default_chat(cache_dir: &Path, env: &dyn Fn(&str) -> Option<String>) -> Self {
        let files = CHAT_MODEL_FILES.map(pin);
        Self::repository(
            cache_dir,
            Repository::new(&hub(env), CHAT_MODEL, CHAT_MODEL_REVISION, files),
        )
    }

    /// A folder with the files of a model. Nothing is downloaded, and nothing is written there.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self { folder: path.into(), repository: None }
    }

    /// Any repository, kept in `models/<name>/<revision>` under `cache_dir`.
    pub fn repository(cache_dir: &Path, repository: Repository) -> Self {
        let folder = cache_dir.join("models").join(repository.name()).join(repository.revision());
        Self { folder, repository: Some(repository) }
    }

    /// Returns the model's folder, once all that was missing from it has been downloaded.
    ///
    /// # Errors
    ///
    /// Fails if a missing file cannot be downloaded or written.
    pub async fn fetch(&self) -> Result<&Path, LocalError> {
        if let Some(repository) = &self.repository {
            repository.download(&self.folder).await?;
        }
        Ok(&self.folder)
    }

    /// Returns a name that stays the same when the cache moves or a mirror is used.
    pub(crate) fn name(&self) -> String {
        match &self.repository {
            Some(repository) => format!("local:{}", repository.name()),
            None => format!("local:{}", self.folder.display()),
        }
    }
}

fn hub(env: &dyn Fn(&str) -> Option<String>) -> String {
    env("HF_ENDPOINT").filter(|url| !url.trim().is_empty()).unwrap_or_else(|| HUB.into())
}

fn pin((path, size, sha256): (&str, u64, &str)) -> PinnedFile {
    PinnedFile::new(path, size, sha256)
}
