//! Runs the runtime's blocking calls for an async server, and bounds them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::sync::lock;
use crate::runtime::Cancel;

static BRIEF_WORKERS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)));

#[derive(Clone)]
pub(crate) struct Load {
    requests: Arc<Semaphore>,
    most_requests: usize,
    /// Those that run, and those together with the ones that wait.
    running: Arc<Semaphore>,
    scripts: Arc<Semaphore>,
    brief: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    workers: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unserved {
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
        let places = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        Self {
            most_requests: requests.min(Semaphore::MAX_PERMITS),
            requests: places(requests),
            brief: Arc::default(),
            running: places(scripts),
            scripts: places(scripts.saturating_add(queued)),
        }
    }

    /// A place for one request, if there is one.
    pub(crate) fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.requests.clone().try_acquire_owned().ok()
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.most_requests - self.requests.available_permits()
    }

    /// For work that mostly computes, and soon ends. A few threads take it in turn, since waking a
    /// thread for each piece would cost as much as the piece.
    pub(crate) async fn briefly<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Unserved> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let job = Box::new(move || _ = (!sender.is_closed()).then(|| sender.send(work())));
        let needs_worker = {
            let mut queue = lock(&self.brief);
            queue.jobs.push_back(job);
            let needs_worker = queue.workers < *BRIEF_WORKERS;
            queue.workers += usize::from(needs_worker);
            needs_worker
        };
        if needs_worker {
            let queue = self.brief.clone();
            let next = move || {
                let mut queue = lock(&queue);
                queue.workers -= usize::from(queue.jobs.is_empty());
                queue.jobs.pop_front()
            };
            tokio::task::spawn_blocking(|| {
                std::iter::from_fn(next).for_each(|job| _ = catch_unwind(AssertUnwindSafe(job)))
            });
        }
        receiver.await.map_err(|_| Unserved::Panicked)
    }

    /// A script waits for its turn. If the future is dropped, the script ends.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        is_script: bool,
        work: impl FnOnce(&Cancel) -> T + Send + 'static,
    ) -> Result<T, Unserved> {
        let mut turn = None;
        if is_script {
            let place = self.scripts.clone().try_acquire_owned().map_err(|_| Unserved::Busy)?;
            turn = Some((place, self.running.clone().acquire_owned().await));
        }
        let cancel = Cancel::new();
        let _unless_done = CancelOnDrop(cancel.clone());
        tokio::task::spawn_blocking(move || (work(&cancel), turn).0).await.map_err(|_| Unserved::Panicked)
    }
}
