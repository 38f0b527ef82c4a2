#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge_skill::fuzz::signature(input).unwrap());
