#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge_install::fuzz::archive(input).unwrap());
