//! Scrubs what a server sends over a WebSocket (RFC 6455). A value may be spread over the frames of a message.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::scrub::Scrubber;

const FINAL: u8 = 0x80;
const OF_EXTENSIONS: u8 = 0x70;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;
const CONTINUATION: u8 = 0;
/// A longer frame is passed on as several.
const MAX_FRAME_BYTES: u64 = 1 << 20;

/// Ends with an error when the server closes the connection, or sends a frame that cannot be searched.
pub(super) async fn scrub_frames(
    mut server: impl AsyncRead + Unpin,
    mut client: impl AsyncWrite + Unpin,
    mut scrubber: Scrubber,
) -> io::Result<()> {
    loop {
        let first = server.read_u8().await?;
        let mut left = match server.read_u8().await? {
            short @ 0..126 => short.into(),
            126 => server.read_u16().await?.into(),
            127 => server.read_u64().await?,
            _ => return Err(io::Error::other("a server's frame is masked")),
        };
        let is_control = first & CONTROL != 0;
        if first & OF_EXTENSIONS != 0 || (is_control && left > 125) {
            return Err(io::Error::other("a server's frame is compressed or malformed"));
        }
        let mut opcode = first & OPCODE;
        loop {
            let mut piece = vec![0; left.min(MAX_FRAME_BYTES) as usize];
            left -= server.read_exact(&mut piece).await? as u64;
            let is_last = left == 0 && first & FINAL != 0;
            let clean =
                if is_control { scrubber.whole(piece.into()) } else { scrubber.pass(piece.into(), is_last) };
            client.write_all(&frame(if is_last { FINAL | opcode } else { opcode }, &clean)).await?;
            client.flush().await?;
            if left == 0 {
                break;
            }
            opcode = CONTINUATION;
        }
    }
}

pub(super) fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(payload.len()) {
        Ok(short @ 0..126) => vec![short as u8],
        Ok(medium) => [&[126], &medium.to_be_bytes()[..]].concat(),
        Err(_) => [&[127], &(payload.len() as u64).to_be_bytes()[..]].concat(),
    };
    [&[first], &length[..], payload].concat()
}
