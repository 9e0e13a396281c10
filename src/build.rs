fn main() {
    // The playbooks are built into the binary, and a new file there is not a source file that cargo knows of.
    println!("cargo::rerun-if-changed=playbooks");
}
