//! What a seed decides about an incident, before any server runs.

use fastrand::Rng;

use super::witness::Evidence;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mechanism {
    Expires,
    Lingers,
    TtlShortened,
    ExpiresWhileDown,
    LastFieldExpires,
    DataGrowth,
    LimitLowered,
    ClientBuffer,
    Command,
    Script,
    Emptied,
    Renamed,
    Moved,
    Overwritten,
    PastDeadline,
    Flush,
    RestartEmpty,
    OlderSnapshot,
    LostAofTail,
    UnreplicatedWrite,
    FullResync,
    OtherDatabase,
    OtherName,
    LaggingReplica,
    NoWrite,
    WriteRefused,
    Untouched,
}

/// A cause, its share in percent, and its mechanisms with their weights.
type Share = (&'static str, u32, &'static [(Mechanism, u32)]);

pub const MIX: [Share; 7] = {
    use Mechanism::*;
    [
        ("ttl", 20, &[(Expires, 5), (Lingers, 1), (TtlShortened, 2), (ExpiresWhileDown, 1), (LastFieldExpires, 1)]),
        ("eviction", 20, &[(DataGrowth, 6), (LimitLowered, 2), (ClientBuffer, 2)]),
        (
            "delete",
            20,
            &[
                (Command, 6),
                (Script, 1),
                (Emptied, 2),
                (Renamed, 1),
                (Moved, 1),
                (Overwritten, 1),
                (PastDeadline, 1),
                (Flush, 3),
            ],
        ),
        (
            "failover_restore",
            20,
            &[(RestartEmpty, 3), (OlderSnapshot, 2), (LostAofTail, 1), (UnreplicatedWrite, 3), (FullResync, 1)],
        ),
        ("elsewhere", 8, &[(OtherDatabase, 1), (OtherName, 1), (LaggingReplica, 1)]),
        ("never_written", 6, &[(NoWrite, 1), (WriteRefused, 1)]),
        ("present", 6, &[(Untouched, 1)]),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Standalone,
    AskedAtPrimary,
    AskedAtReplica,
    Sentinel,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Persistence {
    Off,
    Rdb,
    Aof,
    MarkedAof,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    String,
    Hash,
    List,
    Set,
    SortedSet,
}

/// An event that does not take the key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoy {
    FlushOwnDatabase,
    FlushOtherDatabase,
    Restart,
    Failover,
    ResetStat,
    Namesake,
    NamesakeDeleted,
    Evictions,
    BulkDelete,
    MassExpiry,
    Rewrite,
    EarlierLife,
}

#[derive(Debug)]
pub struct Plan {
    pub cause: &'static str,
    pub mechanism: Mechanism,
    pub topology: Topology,
    pub persistence: Persistence,
    pub policy: &'static str,
    pub key: String,
    pub kind: Kind,
    pub db: u32,
    pub ttl_s: Option<u64>,
    /// Commands of each kind in a burst of background traffic.
    pub traffic: usize,
    /// Decoys before the write, between the write and the cause, and after the cause.
    pub decoys: [Vec<Decoy>; 3],
    pub is_refilled: bool,
    pub evidence: Evidence,
}

/// A TTL under this runs out during the incident.
pub const BRIEF_S: u64 = 60;

const POLICIES: [&str; 8] = [
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-ttl",
    "noeviction",
];

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn weighted<T: Copy>(rng: &mut Rng, choices: impl IntoIterator<Item = (T, u32)>) -> T {
    let lots: Vec<_> = choices.into_iter().flat_map(|(choice, weight)| vec![choice; weight as usize]).collect();
    pick(rng, &lots)
}

impl Plan {
    /// The cause is drawn first. The rest is drawn from whatever lets that cause happen.
    pub fn draw(rng: &mut Rng) -> Self {
        use Mechanism::*;
        let (cause, _, mechanisms) = weighted(rng, MIX.map(|share| (share, share.1)));
        let mechanism = weighted(rng, mechanisms.iter().copied());
        let topology = topology(rng, mechanism);
        let persistences = [Persistence::Off, Persistence::Rdb, Persistence::Aof, Persistence::MarkedAof];
        let persistence = match mechanism {
            OlderSnapshot => Persistence::Rdb,
            LostAofTail => pick(rng, &persistences[2..]),
            ExpiresWhileDown => pick(rng, &persistences[1..]),
            _ => pick(rng, &persistences),
        };
        let policy = match mechanism {
            WriteRefused => "noeviction",
            _ if cause == "eviction" => pick(rng, &POLICIES[..7]),
            _ => weighted(rng, POLICIES.into_iter().zip([4, 1, 1, 3, 1, 1, 1, 4])),
        };
        let kinds = [Kind::String, Kind::Hash, Kind::List, Kind::Set, Kind::SortedSet];
        let kind = match mechanism {
            LastFieldExpires => Kind::Hash,
            Emptied | Overwritten => pick(rng, &kinds[1..]),
            _ => weighted(rng, kinds.into_iter().zip([6, 2, 1, 1, 1])),
        };
        let mut plan = Self {
            cause,
            mechanism,
            topology,
            persistence,
            policy,
            key: format!(
                "{}:{}",
                pick(rng, &["cache:product", "session", "queue:mail", "lock:order"]),
                rng.u32(..99999)
            ),
            kind,
            db: if topology != Topology::Cluster && chance(rng, 20) { rng.u32(1..15) } else { 0 },
            ttl_s: None,
            traffic: pick(rng, &[0, 1, 5, 20]),
            decoys: Default::default(),
            is_refilled: false,
            evidence: Evidence::draw(rng, topology),
        };
        plan.is_refilled = plan.is_loss() && mechanism != Overwritten && chance(rng, 10);
        plan.decoys = [0, 1, 2].map(|phase| plan.draw_decoys(rng, phase));
        plan.ttl_s = plan.draw_ttl(rng);
        plan
    }

    pub fn is_loss(&self) -> bool {
        MIX[..4].iter().any(|share| share.0 == self.cause)
    }

    pub fn has_aof(&self) -> bool {
        matches!(self.persistence, Persistence::Aof | Persistence::MarkedAof)
    }

    pub fn evicts(&self) -> bool {
        self.cause == "eviction" || self.decoys.concat().contains(&Decoy::Evictions)
    }

    /// Whether the key is where it is asked for in the end.
    pub fn ends_present(&self) -> bool {
        self.is_refilled || matches!(self.mechanism, Mechanism::Untouched | Mechanism::Overwritten)
    }

    fn draw_ttl(&self, rng: &mut Rng) -> Option<u64> {
        use Mechanism::*;
        let is_slow =
            self.cause == "failover_restore" && matches!(self.topology, Topology::Sentinel | Topology::Cluster);
        let brief = Some(rng.u64(5..8) + 3 * self.decoys[1].len() as u64 + if is_slow { 5 } else { 0 });
        let long = Some(pick(rng, &[1800, 172_800]));
        let needs_ttl = self.cause == "eviction" && self.policy.starts_with("volatile");
        let may_be_brief = self.is_loss() && self.cause != "ttl" && self.mechanism != Overwritten;
        match self.mechanism {
            Expires | Lingers | ExpiresWhileDown => brief,
            _ => weighted(rng, [(None, 4 * u32::from(!needs_ttl)), (long, 5), (brief, u32::from(may_be_brief))]),
        }
    }

    fn draw_decoys(&self, rng: &mut Rng, phase: usize) -> Vec<Decoy> {
        use Decoy::*;
        use Mechanism::*;
        let is_cut_off = matches!(self.mechanism, UnreplicatedWrite | LaggingReplica);
        let has_databases = self.topology != Topology::Cluster;
        let has_replica = !matches!(self.topology, Topology::Standalone | Topology::Cluster);
        let keeps_files = phase == 1 && matches!(self.mechanism, OlderSnapshot | LostAofTail);
        let must_stay = phase == 1 || (phase == 2 && (self.cause == "elsewhere" || self.ends_present()));
        let allowed = [
            (FlushOwnDatabase, !must_stay),
            (FlushOtherDatabase, has_databases),
            (Restart, !keeps_files && (!is_cut_off || phase == 0)),
            (Failover, has_replica && !is_cut_off && !keeps_files),
            (ResetStat, true),
            (Namesake, has_databases && self.cause != "never_written"),
            (NamesakeDeleted, has_databases && self.cause != "never_written"),
            (Evictions, self.policy != "noeviction"),
            (BulkDelete, true),
            (MassExpiry, true),
            (Rewrite, !keeps_files && self.persistence != Persistence::Off),
            (EarlierLife, phase == 0 && self.is_loss()),
        ];
        let weights =
            allowed.map(|(decoy, is_allowed)| (decoy, u32::from(is_allowed) << u32::from(decoy == Evictions)));
        let count = weighted(rng, [(0, [7, 4, 7][phase]), (1, [3, 4, 3][phase]), (2, [0, 2, 0][phase])]);
        (0..count).map(|_| weighted(rng, weights)).collect()
    }
}

fn topology(rng: &mut Rng, mechanism: Mechanism) -> Topology {
    use Mechanism::*;
    use Topology::*;
    let allows = |topology| match mechanism {
        LaggingReplica => topology == AskedAtReplica,
        UnreplicatedWrite => !matches!(topology, Standalone | Cluster),
        FullResync => matches!(topology, Standalone | AskedAtPrimary),
        Moved | OtherDatabase | OtherName => topology != Cluster,
        ExpiresWhileDown => topology != Sentinel,
        _ => true,
    };
    let shares = [(Standalone, 55), (AskedAtPrimary, 17), (AskedAtReplica, 14), (Sentinel, 7), (Cluster, 7)];
    weighted(rng, shares.into_iter().filter(|share| allows(share.0)))
}
