//! A value that expires, such as an access token.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

/// A value that is fetched when it is first needed, and again when it is old or has been refused.
///
/// Callers that need it at the same time share one fetch.
pub struct Renewable<T>(Mutex<Option<(T, Instant)>>);

impl<T: Clone + PartialEq> Renewable<T> {
    /// Returns the value, unless it is the `refused` one. Otherwise `fetch` gives a new one, and how long to keep it.
    pub async fn get<E>(
        &self,
        refused: Option<&T>,
        fetch: impl Future<Output = Result<(T, Duration), E>>,
    ) -> Result<T, E> {
        let mut kept = self.0.lock().await;
        if let Some((value, until)) = &*kept
            && Instant::now() < *until
            && refused != Some(value)
        {
            return Ok(value.clone());
        }
        let (value, life) = fetch.await?;
        *kept = Instant::now().checked_add(life).map(|until| (value.clone(), until));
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
            token
                .get(refused.as_ref(), async { Ok::<_, ()>((next, Duration::from_secs(60))) })
                .await
        };
        assert_eq!(
            [get(None, 1).await, get(None, 2).await, get(Some(1), 3).await, get(Some(1), 4).await],
            [1, 1, 3, 3].map(Ok)
        );
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(get(None, 5).await, Ok(5));
    }
}
