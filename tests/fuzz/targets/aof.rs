//! Any bytes as an AOF; and their lines as commands, since random changes rarely keep RESP's lengths right.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    keycase_fuzz::read_persistence(bytes);
    let mut framed = Vec::new();
    for line in bytes.split(|&byte| byte == b'\n') {
        if line.starts_with(b"#") {
            framed.extend([line, b"\r\n"].concat());
            continue;
        }
        let words: Vec<_> = line.split(|&byte| byte == b' ').collect();
        framed.extend(format!("*{}\r\n", words.len()).bytes());
        for word in words {
            framed.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
    }
    keycase_fuzz::read_persistence(&framed);
});
