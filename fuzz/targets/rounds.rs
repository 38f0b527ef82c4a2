#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge_servers::proxy::fuzz::rounds(input).unwrap());
