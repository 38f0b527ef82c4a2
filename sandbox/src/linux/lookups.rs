//! The name server of a watched run. It notes each name that is asked for, and resolves none.

use std::net::{Ipv4Addr, UdpSocket};

pub(super) const DNS_PORT: u16 = 53;
const HEADER_BYTES: usize = 12;
/// An answer, from a server that can recurse, which says that there is no such name.
const NO_SUCH_NAME: [u8; 2] = [0x81, 0x83];

/// Without an `/etc/resolv.conf`, resolvers ask on loopback.
pub(super) fn listen() -> std::io::Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT))?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// Answers the next query with "no such name", and returns the name that was asked for.
pub(super) fn refuse_next(socket: &UdpSocket) -> Option<String> {
    let mut packet = [0; 1500];
    let (length, asker) = socket.recv_from(&mut packet).ok()?;
    let packet = packet.get_mut(..length)?;
    let name = name_in(packet)?;
    packet.get_mut(2..4)?.copy_from_slice(&NO_SUCH_NAME);
    // If this is lost, the program only waits longer.
    let _ = socket.send_to(packet, asker);
    Some(name)
}

fn name_in(packet: &[u8]) -> Option<String> {
    let (mut rest, mut labels) = (packet.get(HEADER_BYTES..)?, Vec::new());
    loop {
        let (&length, after) = rest.split_first()?;
        if length == 0 {
            return Some(labels.join(".")).filter(|name| !name.is_empty());
        }
        let (label, after) = after.split_at_checked(length.into())?;
        labels.push(String::from_utf8_lossy(label).to_lowercase());
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_read_only_if_it_is_whole() {
        let packet = [[0; 12].as_slice(), b"\x01A\x07invalid\0\0\x01\0\x01"].concat();
        assert_eq!(super::name_in(&packet).unwrap(), "a.invalid");
        assert!((0..23).all(|cut| super::name_in(&packet[..cut]).is_none()));
    }
}
