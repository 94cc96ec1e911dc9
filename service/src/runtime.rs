//! The process's one tokio runtime.
//!
//! Most of librdkafka's calls block. A task makes them inside `tokio::task::block_in_place`, which first hands the
//! thread's other tasks to another thread. Unlike `spawn_blocking`, it lets the call borrow the task's state.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::block_in_place;

/// Tasks only supervise and wait, since the loops that compute have threads of their own.
const WORKER_THREADS: usize = 4;
/// While the broker is away, each source topic blocks a thread or two. A limit that they reached would stall every task.
const BLOCKING_THREADS_MAX: usize = 1 << 16;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKER_THREADS).max_blocking_threads(BLOCKING_THREADS_MAX).enable_all();
    builder.build().expect("the system can start threads")
});

/// It starts when it is first asked for, and is never shut down, so a task that hangs cannot delay an exit.
pub fn runtime() -> &'static Runtime {
    &RUNTIME
}

/// Waits for a future in code that is not async, whether that runs on a plain thread or within a task.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_in_place(|| RUNTIME.block_on(future))
}
