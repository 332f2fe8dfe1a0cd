//! A value that expires, such as an access token.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

/// A cached value that is fetched on first use, and again when it has expired or the server has refused it.
///
/// Callers that need it at the same time share one fetch.
#[doc(alias = "TokenCache")]
pub struct Renewable<T>(Mutex<Option<(T, Instant)>>);

impl<T: Clone + PartialEq> Renewable<T> {
    /// Returns the cached value, unless it has expired or equals `refused`.
    ///
    /// Otherwise it awaits `fetch`, which gives a new value and how long to keep it.
    ///
    /// # Errors
    ///
    /// Returns the error of `fetch`. The cache is then left as it was.
    pub async fn get<E>(
        &self,
        refused: Option<&T>,
        fetch: impl Future<Output = Result<(T, Duration), E>>,
    ) -> Result<T, E> {
        let mut cached = self.0.lock().await;
        if let Some((value, expires_at)) = &*cached
            && Instant::now() < *expires_at
            && refused != Some(value)
        {
            return Ok(value.clone());
        }
        let (value, lifetime) = fetch.await?;
        *cached =
            Instant::now().checked_add(lifetime).map(|expires_at| (value.clone(), expires_at));
        Ok(value)
    }
}

impl<T> Default for Renewable<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_is_fetched_again_only_when_old_or_refused() {
        let token = Renewable::default();
        let get = async |refused: Option<u8>, next| {
            let fetch = async { Ok::<_, ()>((next, Duration::from_secs(60))) };
            token.get(refused.as_ref(), fetch).await
        };
        assert_eq!(get(None, 1).await, Ok(1));
        assert_eq!(get(None, 2).await, Ok(1));
        assert_eq!(get(Some(1), 3).await, Ok(3));
        assert_eq!(get(Some(1), 4).await, Ok(3));
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(get(None, 5).await, Ok(5));
    }
}
