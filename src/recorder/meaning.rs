//! What a keyspace event proves about its key.

use crate::evidence::{Change, Key, Removal, Ttl};

/// What else is known when an event is read. The default knows nothing, and proves the least.
#[derive(Clone, Copy, Debug, Default)]
pub struct Around<'a> {
    /// The events for the same key directly before and after, if one command could have sent both.
    /// Leave out those that are [`is_aside`].
    pub previous: Option<&'a str>,
    pub next: Option<&'a str>,
    /// The database and name in the `rename_to` or `move_to` that follows.
    pub destination: Option<(u32, &'a Key)>,
    pub before: Before,
    /// Its type, if it is known to be held.
    pub type_before: Option<&'a str>,
    /// The node was certainly a primary. A replica publishes `del` for its primary's expiries and evictions.
    pub on_primary: bool,
    /// A `del` without `hexpired` before it cannot be the expiry of a hash's last field, nor a slot's migration.
    pub only_clients_delete: bool,
    /// No client sent a command that publishes a bare `del`. Nothing else tells a hash that went with its last field
    /// from one that lost a field and was then deleted: the events and the expiry counters are the same.
    pub no_client_deleted: bool,
}

/// The key, just before the event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Before {
    #[default]
    Unknown,
    Absent,
    Held(Ttl),
}

pub const UNATTRIBUTED: Removal = Removal::Unattributed { unlink: None, in_transaction: false, alike: 1 };

/// Events that add nothing to the others.
pub fn is_aside(event: &str) -> bool {
    matches!(event, "keymiss" | "overwritten")
}

/// Whether the event says that a key went, or says how the next one did.
pub fn tells_of_removal(event: &str) -> bool {
    matches!(event, "del" | "expired" | "evicted" | "rename_from" | "move_from" | "type_changed" | "hexpired")
}

/// The changes that an event stands for, in order.
pub fn changes_of(event: &str, around: &Around) -> Vec<Change> {
    let removed = |how| vec![Change::Removed(how)];
    let written = |command: &str, ttl| Change::Written {
        command: command.to_owned(),
        type_name: type_written_by(command).map(str::to_owned),
        ttl,
    };
    let replaced = |command: &str| {
        vec![Change::Removed(Removal::Overwritten(command.to_owned())), written(command, Some(Ttl::Unknown))]
    };
    match event {
        "new" | "hexpired" => Vec::new(),
        _ if is_aside(event) => Vec::new(),
        "expired" => removed(Removal::Expired),
        "evicted" => removed(Removal::Evicted),
        "rename_from" => removed(Removal::Renamed(around.destination.map(|(_, name)| name.clone()))),
        "move_from" => removed(Removal::Moved(around.destination.map(|(db, _)| db))),
        "del" => removed(match around.previous {
            _ if !around.on_primary => UNATTRIBUTED,
            Some("hexpired") if around.no_client_deleted => Removal::FieldsExpired,
            Some("hexpired") => Removal::FieldsExpiredOrCommand,
            Some(command) if takes_members(command) => Removal::Emptied(command.to_owned()),
            _ if around.only_clients_delete => Removal::Command(None),
            _ => UNATTRIBUTED,
        }),
        // It comes before the write's own event, except where the write brings a whole key.
        "type_changed" => match (around.previous.and_then(brings_a_key), around.next) {
            (_, Some(command)) if command == "set" || stores(command) => removed(Removal::Overwritten(command.into())),
            (command, _) => replaced(command.unwrap_or("a write")),
        },
        "expire" => vec![Change::TtlSet(Ttl::Some)],
        "persist" => vec![Change::TtlSet(Ttl::None)],
        "hexpire" => vec![Change::FieldTtlSet(None)],
        "move_to" => vec![written("move", Some(Ttl::Unknown))],
        _ if let Some(command) = brings_a_key(event) => match around.before {
            Before::Held(_) if around.next != Some("type_changed") => replaced(command),
            _ => vec![written(command, Some(Ttl::Unknown))],
        },
        _ if takes_members(event) && around.next == Some("del") => Vec::new(),
        _ if (event == "set" || stores(event))
            && around.type_before.zip(type_written_by(event)).is_some_and(|(old, new)| old != new) =>
        {
            replaced(event)
        }
        _ if stores(event) || around.before == Before::Absent || around.previous == Some("new") => {
            vec![written(event, Some(Ttl::None))]
        }
        // SET with KEEPTTL publishes the same event as one that drops the TTL.
        "set" if around.before == Before::Held(Ttl::None) => vec![written(event, Some(Ttl::None))],
        "set" => vec![written(event, Some(Ttl::Unknown))],
        _ => vec![written(event, None)],
    }
}

/// The command behind an event that puts a whole key, with its own type and TTL, under a name.
pub fn brings_a_key(event: &str) -> Option<&'static str> {
    match event {
        "rename_to" => Some("rename"),
        "copy_to" => Some("copy"),
        "restore" => Some("restore"),
        _ => None,
    }
}

/// Whether a command, by its name in INFO, can remove a hash with no other event than `del`.
pub fn may_delete_a_hash(command: &str) -> bool {
    matches!(command, "del" | "unlink" | "delex" | "migrate" | "expire" | "pexpire" | "expireat" | "pexpireat")
        // An empty result, or a deadline in the past, removes the destination.
        || matches!(command, "sort" | "bitop" | "georadius" | "georadiusbymember" | "restore-asking")
        || command.ends_with("store")
}

fn stores(event: &str) -> bool {
    event.ends_with("store") && event != "restore"
}

fn takes_members(event: &str) -> bool {
    matches!(event, "hdel" | "srem" | "spop" | "lpop" | "rpop" | "ltrim" | "lrem")
        || ["zrem", "zpop", "ardel"].iter().any(|start| event.starts_with(start))
}

fn type_written_by(event: &str) -> Option<&'static str> {
    Some(match event {
        "set" | "setrange" | "setbit" | "append" | "incrby" | "incrbyfloat" | "pfadd" => "string",
        "lpush" | "rpush" | "lpop" | "rpop" | "linsert" | "lset" | "lrem" | "ltrim" | "sortstore" => "list",
        "sadd" | "srem" | "spop" | "sinterstore" | "sunionstore" | "sdiffstore" => "set",
        "hset" | "hdel" | "hincrby" | "hincrbyfloat" | "hpersist" => "hash",
        "georadiusstore" | "geosearchstore" => "zset",
        // Modules put a dot in their events' names.
        _ if event.contains('.') => return None,
        _ if event.starts_with('z') => "zset",
        _ if event.starts_with('x') => "stream",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removal(event: &str, around: Around) -> Option<Removal> {
        changes_of(event, &around).into_iter().find_map(|c| if let Change::Removed(how) = c { Some(how) } else { None })
    }

    #[test]
    fn a_del_is_a_clients_only_when_nothing_else_could_have_sent_it() {
        let sure = Around { on_primary: true, only_clients_delete: true, ..Around::default() };
        assert_eq!(removal("del", sure), Some(Removal::Command(None)));
        assert_eq!(removal("del", Around { on_primary: false, ..sure }), Some(UNATTRIBUTED));
        assert_eq!(removal("del", Around { on_primary: false, previous: Some("hdel"), ..sure }), Some(UNATTRIBUTED));
        assert_eq!(removal("del", Around { only_clients_delete: false, ..sure }), Some(UNATTRIBUTED));
        let lost_a_field = Around { previous: Some("hexpired"), ..sure };
        assert_eq!(removal("del", Around { no_client_deleted: true, ..lost_a_field }), Some(Removal::FieldsExpired));
        assert_eq!(removal("del", lost_a_field), Some(Removal::FieldsExpiredOrCommand));
        assert_eq!(removal("del", Around { previous: Some("lpop"), ..sure }), Some(Removal::Emptied("lpop".into())));
    }

    #[test]
    fn a_rename_or_another_type_overwrites_only_a_key_that_is_known_to_be_there() {
        let held = Around { before: Before::Held(Ttl::None), ..Around::default() };
        assert_eq!(removal("rename_to", Around::default()), None);
        assert_eq!(removal("rename_to", held), Some(Removal::Overwritten("rename".into())));
        assert_eq!(removal("set", Around { type_before: Some("string"), ..held }), None);
        assert_eq!(
            removal("set", Around { type_before: Some("hash"), ..held }),
            Some(Removal::Overwritten("set".into()))
        );
    }

    #[test]
    fn a_changed_type_leaves_the_key_written_whichever_side_of_the_write_it_is_on() {
        let after_rename = changes_of("type_changed", &Around { previous: Some("rename_to"), ..Around::default() });
        assert!(matches!(after_rename[..], [Change::Removed(_), Change::Written { .. }]));
        let before_set = changes_of("type_changed", &Around { next: Some("set"), ..Around::default() });
        assert_eq!(before_set, [Change::Removed(Removal::Overwritten("set".into()))]);
    }

    #[test]
    fn a_set_may_have_kept_a_ttl() {
        let ttl = |before| match &changes_of("set", &Around { before, ..Around::default() })[..] {
            [Change::Written { ttl, .. }] => *ttl,
            other => panic!("{other:?}"),
        };
        assert_eq!((ttl(Before::Absent), ttl(Before::Held(Ttl::Some))), (Some(Ttl::None), Some(Ttl::Unknown)));
    }
}
