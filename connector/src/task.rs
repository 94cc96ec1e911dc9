//! Threads: stopping them, writing to them, and carrying on after their failures.

use std::fmt::Display;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};
use std::{mem, panic};

use crate::{Error, Result};

const RETRY_DELAY: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// A flag that asks whoever holds a clone to finish.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Returns early if the flag is set.
    pub fn sleep(&self, duration: Duration) {
        let deadline = Instant::now() + duration;
        while !self.is_set() && Instant::now() < deadline {
            thread::park_timeout(deadline.saturating_duration_since(Instant::now()).min(Duration::from_millis(100)));
        }
    }
}

/// A thread that is stopped and waited for when this is dropped. Its panic becomes its owner's.
pub struct Task {
    stop: Stop,
    thread: Thread,
    handle: Option<JoinHandle<Result<()>>>,
}

impl Task {
    pub fn spawn(name: &str, body: impl FnOnce(&Stop) -> Result<()> + Send + 'static) -> Task {
        let stop = Stop::default();
        let handle = thread::Builder::new().name(name.into()).spawn({
            let stop = stop.clone();
            move || body(&stop)
        });
        let handle = handle.expect("the system can start a thread");
        Task { stop, thread: handle.thread().clone(), handle: Some(handle) }
    }

    /// Starts a thread that is unparked whenever something is posted to it.
    pub fn with_mailbox<T: Send + 'static>(
        name: &str,
        body: impl FnOnce(&Stop, mpsc::Receiver<T>) -> Result<()> + Send + 'static,
    ) -> (Task, Mailbox<T>) {
        let (sender, receiver) = mpsc::channel();
        let task = Task::spawn(name, move |stop| body(stop, receiver));
        let mailbox = Mailbox { sender, thread: task.thread.clone() };
        (task, mailbox)
    }

    /// Returns, once, the error with which the thread has ended.
    pub fn check(&mut self) -> Result<()> {
        match self.handle.take_if(|handle| handle.is_finished()) {
            Some(handle) => handle.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
            None => Ok(()),
        }
    }

    /// Asks the thread to finish without waiting for it, so that several can wind down at once.
    pub fn request_stop(&self) {
        self.stop.set();
        self.thread.unpark();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.request_stop();
        if let Some(Err(cause)) = self.handle.take().map(JoinHandle::join)
            && !thread::panicking()
        {
            panic::resume_unwind(cause);
        }
    }
}

pub struct Mailbox<T> {
    sender: mpsc::Sender<T>,
    thread: Thread,
}

impl<T> Mailbox<T> {
    /// Returns false if the thread has ended.
    pub fn post(&self, letter: T) -> bool {
        let delivered = self.sender.send(letter).is_ok();
        self.thread.unpark();
        delivered
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Mailbox { sender: self.sender.clone(), thread: self.thread.clone() }
    }
}

/// Logs a kind of trouble at once, and then at most twice a minute.
#[derive(Default)]
pub struct Sparing {
    last: Option<Instant>,
    left_out: u64,
}

impl Sparing {
    pub fn warn(&mut self, message: impl Display) {
        if let Some(left_out) = self.admit() {
            tracing::warn!(left_out, "{message}");
        }
    }

    /// If it is time for a warning, gives its field `left_out`: how many were left out since the last, if any.
    pub fn admit(&mut self) -> Option<Option<NonZeroU64>> {
        if self.last.is_some_and(|last| last.elapsed() < WARNING_INTERVAL) {
            self.left_out += 1;
            return None;
        }
        self.last = Some(Instant::now());
        Some(NonZeroU64::new(mem::take(&mut self.left_out)))
    }
}

/// Runs `attempt` again after each failure, until `stop` is set. Only a wrong setting is returned.
pub fn keep_trying(stop: &Stop, mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let (mut trouble, mut last_message) = (Sparing::default(), String::new());
    while !stop.is_set() {
        match attempt() {
            Err(error @ Error::Setting(_)) => return Err(error),
            Err(error) if !stop.is_set() => {
                let message = format!("{error}; trying again");
                if message != last_message {
                    trouble = Sparing::default();
                }
                trouble.warn(&message);
                last_message = message;
                stop.sleep(RETRY_DELAY);
            }
            _ => break,
        }
    }
    Ok(())
}

/// Like [`keep_trying`], but a refusal is returned too.
pub fn until_answered(stop: &Stop, mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    keep_trying(stop, || match attempt() {
        Err(refusal @ Error::Denied { .. }) => {
            outcome = Err(refusal);
            Ok(())
        }
        other => other,
    })?;
    outcome
}
