//! Runs the runtime's blocking calls for an async server, and bounds them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex};

use skillbridge_base::sync::lock;
use skillbridge_runtime::Cancel;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

static SHORT_JOB_THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)));

#[derive(Clone)]
pub(crate) struct Load {
    requests: Arc<Semaphore>,
    max_requests: usize,
    /// `running` counts the scripts that run. `scripts` also counts those that wait.
    running: Arc<Semaphore>,
    scripts: Arc<Semaphore>,
    short_jobs: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    workers: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("too many scripts are waiting to run; try again")]
    Busy,
    #[error("it failed; report this as a bug")]
    Panicked,
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Load {
    pub(crate) fn new(requests: usize, scripts: usize, queued: usize) -> Self {
        let slots = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        Self {
            max_requests: requests.min(Semaphore::MAX_PERMITS),
            requests: slots(requests),
            short_jobs: Arc::default(),
            running: slots(scripts),
            scripts: slots(scripts.saturating_add(queued)),
        }
    }

    /// A slot for one request, if one is free.
    pub(crate) fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.requests.clone().try_acquire_owned().ok()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.requests.available_permits() == 0
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.max_requests - self.requests.available_permits()
    }

    /// Runs short, CPU-bound work on a few shared threads, since waking a thread for each job would cost as much as
    /// the job.
    pub(crate) async fn run_short<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let job = Box::new(move || {
            if !sender.is_closed() {
                _ = sender.send(work());
            }
        });
        let needs_worker = {
            let mut queue = lock(&self.short_jobs);
            queue.jobs.push_back(job);
            let needs_worker = queue.workers < *SHORT_JOB_THREADS;
            queue.workers += usize::from(needs_worker);
            needs_worker
        };
        if needs_worker {
            let queue = self.short_jobs.clone();
            let next = move || {
                let mut queue = lock(&queue);
                queue.workers -= usize::from(queue.jobs.is_empty());
                queue.jobs.pop_front()
            };
            tokio::task::spawn_blocking(|| {
                for job in std::iter::from_fn(next) {
                    _ = catch_unwind(AssertUnwindSafe(job));
                }
            });
        }
        receiver.await.map_err(|_| LoadError::Panicked)
    }

    /// Runs blocking work. A script first waits for a slot, and is cancelled if the future is dropped.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        is_script: bool,
        work: impl FnOnce(&Cancel) -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        let mut turn = None;
        if is_script {
            let slot = self.scripts.clone().try_acquire_owned().map_err(|_| LoadError::Busy)?;
            turn = Some((slot, self.running.clone().acquire_owned().await));
        }
        let cancel = Cancel::new();
        let _unless_done = CancelOnDrop(cancel.clone());
        tokio::task::spawn_blocking(move || (work(&cancel), turn).0).await.map_err(|_| LoadError::Panicked)
    }
}
