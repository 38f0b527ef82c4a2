//! What must hold for any bytes that a guarded agent sends.

use std::path::Path;

use crate::protocol::{self, MAX_REQUEST_BYTES};
use crate::stand_in::Language;

/// A request is refused, or means the same when sent again. No more input comes out than went in.
pub fn guard(mut bytes: &[u8]) {
    let Ok(request) = protocol::receive_request(&mut bytes) else { return };
    let (json, mut again) = (serde_json::to_vec(&request).unwrap_or_default(), Vec::new());
    if json.len() <= MAX_REQUEST_BYTES && protocol::send(&mut again, protocol::REQUEST, &json).is_ok() {
        assert_eq!(protocol::receive_request(&*again).ok().as_ref(), Some(&request));
    }
    let mut input = Vec::new();
    protocol::receive_input(bytes, &mut input);
    assert!(input.len() <= bytes.len());
    // No name of a file can add a line or end a quotation.
    if let Some(language) = Language::running(Path::new(&request.script), &request.args) {
        let marks =
            |file: &str| language.program("/gateway", file).matches(['\n', '\'', '"', '$', '`']).count();
        assert_eq!(marks(&request.script.to_string_lossy()), marks("plain"));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_seeds_hold() {
        skillbridge_testkit::check_seeds("guard", |seed| {
            super::guard(seed);
            Ok(())
        });
    }
}
