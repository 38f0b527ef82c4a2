#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge_scan::fuzz::file(input).unwrap());
