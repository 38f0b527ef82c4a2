//! Notes which of some phrases a run sends. `guard` learns from that which skills' instructions reached the model.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use aho_corasick::AhoCorasick;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use skillbridge_base::sync::lock;

pub(crate) struct Lookout {
    finder: AhoCorasick,
    /// The indices of the phrases that have been sent.
    pub(super) seen: Mutex<BTreeSet<usize>>,
}

impl Lookout {
    pub(crate) fn new(phrases: &[String]) -> Option<Self> {
        let finder = AhoCorasick::new(phrases).ok().filter(|_| !phrases.is_empty())?;
        Some(Self { finder, seen: Mutex::default() })
    }
}

/// A request's body, unchanged.
pub(super) struct Watched {
    source: Incoming,
    lookout: Option<Arc<Lookout>>,
    /// The end of what has passed, in which a phrase may have begun.
    tail: Vec<u8>,
}

impl Watched {
    pub(super) fn new(source: Incoming, lookout: Option<Arc<Lookout>>) -> Self {
        Self { source, lookout, tail: Vec::new() }
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { source, lookout, tail } = &mut *self;
        let frame = ready!(Pin::new(source).poll_frame(context));
        if let (Some(lookout), Some(data)) = (lookout, frame.iter().flatten().find_map(Frame::data_ref)) {
            tail.extend_from_slice(data);
            let found = lookout.finder.find_iter(tail.as_slice());
            lock(&lookout.seen).extend(found.map(|found| found.pattern().as_usize()));
            tail.drain(..tail.len().saturating_sub(lookout.finder.max_pattern_len()));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
