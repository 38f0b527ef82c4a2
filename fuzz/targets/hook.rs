#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| skillbridge_agents::hook::fuzz::input(input).unwrap());
