#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge::fuzz::check("audit", input));
