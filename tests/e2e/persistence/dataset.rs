//! Keys of every type and encoding that a build has.

use keycase::evidence::Flavour;

use crate::support::Server;

pub const DEADLINE_MS: i64 = 4_102_444_800_123;

fn numbered(pattern: &str, count: usize) -> String {
    (0..count).map(|index| pattern.replace('#', &index.to_string())).collect::<Vec<_>>().join(" ")
}

/// Writes them to the current database, gives every second one [`DEADLINE_MS`], and returns their names.
pub fn write_every_type(server: &Server) -> Vec<String> {
    let (version, long) = (server.version(), "long".repeat(40));
    let mut commands = vec![
        "SET string v".to_owned(),
        "SET -7 12".into(),
        "SET 30000 70000".into(),
        "SET 2000000000 -1".into(),
        format!("SET {} {long}", "compressible".repeat(9)),
        "PFADD hyperloglog a b".into(),
        "RPUSH list a 1 b".into(),
        format!("RPUSH list:large {}", numbered(&format!("{long}#"), 200)),
        "SADD set a b".into(),
        "SADD set:numbers 1 70000".into(),
        format!("SADD set:large {}", numbered("m#", 200)),
        "HSET hash a 1".into(),
        format!("HSET hash:large a {long} b 2"),
        "ZADD zset 1.5 a".into(),
        format!("ZADD zset:large inf {long} -1 b"),
    ];
    commands.extend((1..150).map(|id| format!("XADD stream {id}-1 field {id}")));
    commands.extend(
        [
            "XGROUP CREATE stream group 0",
            "XGROUP CREATE stream idle $",
            "XREADGROUP GROUP group reader COUNT 3 STREAMS stream >",
            "XDEL stream 7-1",
            "XGROUP CREATE stream:empty group $ MKSTREAM",
        ]
        .map(String::from),
    );
    if has_field_ttls(server) {
        for (name, value) in [("fields", "v"), ("fields:large", long.as_str())] {
            commands.push(format!("HSET {name}:all a {value} b -4000 c 5000000000"));
            commands.push(format!("HPEXPIREAT {name}:all {DEADLINE_MS} FIELDS 1 b"));
            commands.push(format!("HPEXPIREAT {name}:all {} FIELDS 2 a c", DEADLINE_MS - 5000));
            commands.push(format!("HSET {name}:some a {value} b 2"));
            commands.push(format!("HPEXPIREAT {name}:some {DEADLINE_MS} FIELDS 1 a"));
        }
    }
    if version.flavour == Flavour::Redis && version.has_redis(8, 8) {
        commands.push(format!("ARSET array 5 short 12 3.5 {long}"));
        commands.extend(
            [
                "ARINSERT array:cursor a b",
                "VADD vectors VALUES 2 1 0.5 a SETATTR {}",
                "XADD stream IDMP producer message * field 1",
                "XNACK stream group FAIL IDS 1 1-1",
            ]
            .map(String::from),
        );
    }
    commands.iter().for_each(|command| server.run(command));
    if version.has_redis(7, 0) {
        server.run("FUNCTION LOAD REPLACE \"#!lua name=library\nredis.register_function('f', function() end)\"");
    }
    let mut names: Vec<String> = server.get("KEYS *");
    names.sort();
    names.iter().step_by(2).for_each(|name| server.run(&format!("PEXPIREAT {name} {DEADLINE_MS}")));
    names
}

pub fn has_field_ttls(server: &Server) -> bool {
    server.version().has_redis(7, 4) || server.version().is_valkey_from(9, 0)
}
