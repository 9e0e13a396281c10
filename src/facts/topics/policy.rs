//! The eviction policies.

use crate::evidence::Reading;

/// Which keys a policy may pick, and how it chooses among them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Never,
    Picks { volatile: bool, order: Order },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    LeastRecentlyUsed,
    LeastRecentlyModified,
    LeastFrequentlyUsed,
    Random,
    SoonestToExpire,
}

impl Policy {
    pub fn named(name: &str) -> Option<Self> {
        let Some((scope, order)) = name.split_once('-') else { return (name == "noeviction").then_some(Self::Never) };
        let order = match order {
            "lru" => Order::LeastRecentlyUsed,
            "lrm" => Order::LeastRecentlyModified,
            "lfu" => Order::LeastFrequentlyUsed,
            "random" => Order::Random,
            "ttl" => Order::SoonestToExpire,
            _ => return None,
        };
        matches!(scope, "allkeys" | "volatile").then_some(Self::Picks { volatile: scope == "volatile", order })
    }

    pub fn goes_by_recency(self) -> bool {
        matches!(self, Self::Picks { order: Order::LeastRecentlyUsed | Order::LeastRecentlyModified, .. })
    }

    pub fn words(self) -> String {
        let Self::Picks { volatile, order } = self else { return "evicts nothing".into() };
        let preference = match order {
            Order::LeastRecentlyUsed => "idle ones first",
            Order::LeastRecentlyModified => "long unchanged ones first",
            Order::LeastFrequentlyUsed => "seldom used ones first",
            Order::Random => "at random",
            Order::SoonestToExpire => "the nearest deadline first",
        };
        format!("{}, {preference}", if volatile { "picks only keys with a TTL" } else { "may pick any key" })
    }

    pub fn candidates(self, reading: &Reading) -> Option<u64> {
        let volatile = matches!(self, Self::Picks { volatile: true, .. });
        let pickable = reading.keyspace.as_ref()?.values().map(|db| if volatile { db.with_ttl } else { db.keys });
        Some(pickable.fold(0, u64::saturating_add))
    }
}
