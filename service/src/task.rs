//! Tokio tasks that cannot outlive their owners.

use std::convert::Infallible;
use std::{future, panic, thread};

use futures_util::future::select_all;
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle, block_in_place};
use tokio_util::sync::CancellationToken;

use crate::{block_on, runtime};

/// A task that is cancelled and waited for when this is dropped. Its panic becomes its owner's.
///
/// It is never aborted. It sees its token and winds up, so an owner sets the order of a shutdown by the order in which it
/// drops things, and that order also holds after an error.
pub struct Task<E: Send + 'static = Infallible> {
    stop: CancellationToken,
    /// It is gone once the outcome has been taken.
    handle: Option<JoinHandle<Result<(), E>>>,
}

impl<E: Send + 'static> Task<E> {
    pub fn spawn<F>(body: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        let stop = CancellationToken::new();
        Task { handle: Some(runtime().spawn(body(stop.clone()))), stop }
    }

    /// For a hot loop, which would starve the tasks that shared its thread.
    pub fn spawn_on_own_thread(
        name: &str,
        body: impl AsyncFnOnce(CancellationToken) -> Result<(), E> + Send + 'static,
    ) -> Self {
        Task::spawn(|stop| {
            let (running, ended) = oneshot::channel::<Infallible>();
            let thread = thread::Builder::new().name(name.into()).spawn(move || {
                // Dropping it tells of the end, after a panic too.
                let _running = running;
                runtime().block_on(body(stop))
            });
            let thread = thread.expect("the system can start a thread");
            async move {
                ended.await.ok();
                block_in_place(|| thread.join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
            }
        })
    }

    /// Returns, once, the error with which the task has ended.
    pub fn check(&mut self) -> Result<(), E> {
        self.handle.take_if(|handle| handle.is_finished()).map_or(Ok(()), |handle| outcome_of(block_on(handle)))
    }

    /// Waits for the task to end by itself. If its outcome has been taken already, that is for ever.
    pub async fn ended(&mut self) -> Result<(), E> {
        let Some(handle) = &mut self.handle else { return future::pending().await };
        let joined = handle.await;
        self.handle = None;
        outcome_of(joined)
    }

    /// Asks the task to finish without waiting for it, so that several can wind up at once.
    pub fn cancel(&self) {
        self.stop.cancel();
    }
}

impl<E: Send + 'static> Drop for Task<E> {
    fn drop(&mut self) {
        self.cancel();
        if let Some(Err(panicked)) = self.handle.take().map(block_on)
            && !thread::panicking()
        {
            panic::resume_unwind(panicked.into_panic());
        }
    }
}

/// The outcome of whichever task ends first. There must be at least one.
pub async fn first_to_end<E: Send + 'static>(tasks: Vec<&mut Task<E>>) -> Result<(), E> {
    select_all(tasks.into_iter().map(|task| Box::pin(task.ended()))).await.0
}

fn outcome_of<T>(joined: Result<T, JoinError>) -> T {
    joined.unwrap_or_else(|panicked| panic::resume_unwind(panicked.into_panic()))
}

#[cfg(test)]
mod tests {
    use std::panic::AssertUnwindSafe;
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn an_owner_ends_only_after_what_it_owns_has_wound_up() {
        let (log, logged) = mpsc::channel();
        let owner: Task = Task::spawn(async move |stop| {
            let inner_log = log.clone();
            let inner: Task = Task::spawn_on_own_thread("inner", async move |stop| {
                stop.cancelled().await;
                inner_log.send("saved").unwrap();
                Ok(())
            });
            stop.cancelled().await;
            drop(inner);
            log.send("left").unwrap();
            Ok(())
        });
        drop(owner);
        assert_eq!(Vec::from_iter(logged.try_iter()), ["saved", "left"]);
    }

    #[test]
    fn an_error_is_given_once() {
        let mut waiting = Task::spawn(async |stop| stop.run_until_cancelled(future::pending()).await.unwrap_or(Ok(())));
        let mut failing = Task::spawn(async |_| Err("broken"));
        assert_eq!(block_on(first_to_end(vec![&mut waiting, &mut failing])), Err("broken"));
        assert_eq!([waiting.check(), failing.check()], [Ok(()); 2]);
    }

    #[test]
    fn a_panic_reaches_the_owner() {
        let tasks: [Task; 2] =
            [Task::spawn(async |_| panic!("a bug")), Task::spawn_on_own_thread("buggy", async |_| panic!("a bug"))];
        for task in tasks {
            let cause = panic::catch_unwind(AssertUnwindSafe(|| drop(task))).unwrap_err();
            assert_eq!(cause.downcast_ref(), Some(&"a bug"));
        }
    }
}
