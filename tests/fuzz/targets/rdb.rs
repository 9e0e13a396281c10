//! Any bytes that begin as an RDB file does, which includes an AOF with a preamble.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if matches!(bytes, [b'R' | b'V', ..]) {
        keycase_fuzz::read_persistence(bytes);
    }
});
