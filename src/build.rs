use std::env;

fn main() {
    // The playbooks are built into the binary, and a new file there is not a source file that cargo knows of.
    println!("cargo::rerun-if-changed=playbooks");

    // With the unwinder linked in, the binary needs no libgcc_s and runs wherever libc does.
    let is_for = |part: &str, value: &str| env::var(format!("CARGO_CFG_TARGET_{part}")).is_ok_and(|own| own == value);
    if is_for("OS", "linux") && is_for("ENV", "gnu") {
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    }
}
