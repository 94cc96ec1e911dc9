//! Carrying on after a failure.

use std::time::Duration;

use isoline_service::LogThrottle;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::{CancellationToken, Error, Result};

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Runs `attempt` again after each failure, until `stop` is cancelled. Only a wrong setting is returned.
pub async fn keep_trying<F>(stop: &CancellationToken, mut attempt: impl FnMut() -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let (mut trouble, mut last_message) = (LogThrottle::default(), String::new());
    while !stop.is_cancelled() {
        match attempt().await {
            Err(error @ Error::Setting(_)) => return Err(error),
            Err(error) if !stop.is_cancelled() => {
                let message = format!("{error}; trying again");
                if message != last_message {
                    trouble = LogThrottle::default();
                }
                trouble.warn(&message);
                last_message = message;
                stop.run_until_cancelled(sleep(RETRY_DELAY)).await;
            }
            _ => break,
        }
    }
    Ok(())
}

/// Like [`keep_trying`], for an attempt that blocks. A refusal is returned too.
pub async fn until_answered(stop: &CancellationToken, attempt: impl Fn() -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    let attempt = || match block_in_place(&attempt) {
        Err(refusal @ Error::Denied { .. }) => {
            outcome = Err(refusal);
            std::future::ready(Ok(()))
        }
        other => std::future::ready(other),
    };
    keep_trying(stop, attempt).await?;
    outcome
}
