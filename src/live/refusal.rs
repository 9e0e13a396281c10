//! What a server's error replies mean: that it will serve nothing, or that one command is blocked.

pub const NOT_OFFERED: &str = "not offered";
pub const WRONG_PASSWORD: &str = "it rejected the password or the user; check -a, --user and REDISCLI_AUTH";

/// An error that means that the node will serve nothing, with the fix.
pub fn refusal(error: &str) -> Option<String> {
    let message = match error.split(' ').next()? {
        "NOAUTH" => "it wants a password; set REDISCLI_AUTH, or use --askpass, with --user for an ACL user",
        "WRONGPASS" => WRONG_PASSWORD,
        "LOADING" => "it is still loading its data; ask again when it is ready",
        "BUSY" => "it is busy running a script; ask again when that ends",
        "DENIED" => "it is in protected mode and serves only its own host; run keycase there, or through a tunnel",
        _ if error.contains("max number of clients") => "it has reached maxclients; free a connection and ask again",
        _ => return None,
    };
    Some(message.into())
}

pub fn how_blocked(error: &str) -> Option<&'static str> {
    let error = error.to_lowercase();
    if error.starts_with("noperm") {
        // A key outside the user's patterns says nothing about the command.
        return (!error.contains("to access")).then_some("denied to this user");
    }
    // A full server refuses for now, and before 7.4 even reads inside MULTI.
    if error.starts_with("oom") {
        return None;
    }
    let missing = [
        "unknown command",
        "unknown subcommand",
        "unsupported",
        "not supported",
        "not allowed",
        "disabled",
        "not available",
        "invalid request",
    ];
    missing.iter().any(|words| error.contains(words)).then_some(NOT_OFFERED)
}
