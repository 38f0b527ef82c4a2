//! Cuts a stream of server-sent events into events, as bytes, since a chunk may end within a character.

use axum::body::Bytes;

#[derive(Default)]
pub(super) struct Framer {
    pending: Vec<u8>,
    /// Where the next event begins, where the line being read begins, and how far that has been searched.
    event: usize,
    line: usize,
    searched: usize,
}

/// An event's bytes, including the blank line that ends it.
pub(super) struct Event(pub(super) Bytes);

impl Framer {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.pending.drain(..self.event);
        (self.line, self.searched, self.event) = (self.line - self.event, self.searched - self.event, 0);
        self.pending.extend_from_slice(bytes);
    }

    pub(super) fn unfinished_bytes(&self) -> usize {
        self.pending.len() - self.event
    }

    pub(super) fn next(&mut self) -> Option<Event> {
        loop {
            let Some(found) = memchr::memchr2(b'\n', b'\r', self.pending.get(self.searched..)?) else {
                self.searched = self.pending.len();
                return None;
            };
            let at = self.searched + found;
            let end = match self.pending.get(at..at + 2) {
                Some(b"\r\n") => at + 2,
                // The next chunk may begin with the line feed of a CRLF.
                None if self.pending.get(at) == Some(&b'\r') => return None,
                _ => at + 1,
            };
            let is_blank = at == self.line;
            (self.line, self.searched) = (end, end);
            if is_blank {
                let start = std::mem::replace(&mut self.event, end);
                return Some(Event(Bytes::copy_from_slice(self.pending.get(start..end)?)));
            }
        }
    }

    /// Returns an unterminated last event, since some servers leave out the last blank line.
    pub(super) fn rest(&mut self) -> Option<Event> {
        let rest = std::mem::take(self);
        let rest = rest.pending.get(rest.event..)?.trim_ascii();
        (!rest.is_empty()).then(|| Event([rest, b"\n\n"].concat().into()))
    }
}

impl Event {
    pub(super) fn of(data: impl std::fmt::Display) -> Self {
        Self(format!("data: {data}\n\n").into())
    }

    pub(super) fn named(name: &str, data: &impl serde::Serialize) -> Self {
        // A line break could come from the name, or from a member that is passed on as it was written.
        let data = serde_json::to_string(data).unwrap_or_default();
        let [name, data] = [name, &data].map(|text| text.replace(['\n', '\r'], " "));
        Self(format!("event: {name}\ndata: {data}\n\n").into())
    }

    /// An event that is named after its `type`.
    pub(super) fn typed(data: &serde_json::Value) -> Self {
        Self::named(skillbridge_base::json::text(data, "/type"), data)
    }

    pub(super) fn data(&self) -> Option<Vec<u8>> {
        self.field(b"data:")
    }

    pub(super) fn is_comment(&self) -> bool {
        self.0.starts_with(b":") && self.data().is_none()
    }

    /// The error's text, if the event has an `error:` field or the type `error`.
    pub(super) fn error(&self) -> Option<Vec<u8>> {
        let is_named = || self.field(b"event:").is_some_and(|name| name == b"error");
        self.field(b"error:").or_else(|| is_named().then(|| self.data().unwrap_or_default()))
    }

    fn field(&self, name: &[u8]) -> Option<Vec<u8>> {
        let bytes = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0);
        let lines =
            bytes.split(|byte| matches!(byte, b'\n' | b'\r')).filter_map(|line| line.strip_prefix(name));
        let lines: Vec<_> = lines.map(<[u8]>::trim_ascii).collect();
        (!lines.is_empty()).then(|| lines.join(&b'\n'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_events_are_the_same_wherever_the_chunks_end() {
        let stream = "\u{feff}data: é\r\n\r\n: ping\n\nevent: x\rdata:a\rdata: b\r\r\ndata: last".as_bytes();
        for size in 1..=stream.len() {
            let (mut framer, mut events) = (Framer::default(), Vec::new());
            for chunk in stream.chunks(size) {
                framer.push(chunk);
                events.extend(std::iter::from_fn(|| framer.next()));
            }
            events.extend(framer.rest());
            let data: Vec<_> = events
                .iter()
                .map(|event| event.data().map(|data| String::from_utf8(data).unwrap()))
                .collect();
            assert_eq!(data, [Some("é".into()), None, Some("a\nb".into()), Some("last".into())], "{size}");
        }
    }
}
