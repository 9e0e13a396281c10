//! The allowlist. A request can only be made from a [`Verb`], so nothing else can be sent.

macro_rules! verbs {
    ($($verb:ident => $words:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Verb { $($verb,)* }

        impl Verb {
            pub const ALL: &[Self] = &[$(Self::$verb,)*];

            pub fn words(self) -> &'static str {
                match self { $(Self::$verb => $words,)* }
            }
        }
    };
}

verbs! {
    Auth => "AUTH",
    Ping => "PING",
    Select => "SELECT",
    Time => "TIME",
    Info => "INFO",
    Multi => "MULTI",
    Exec => "EXEC",
    ConfigGet => "CONFIG GET",
    SlowlogGet => "SLOWLOG GET",
    LatencyLatest => "LATENCY LATEST",
    MemoryStats => "MEMORY STATS",
    MemoryUsage => "MEMORY USAGE",
    ClientId => "CLIENT ID",
    Pttl => "PTTL",
    Pexpiretime => "PEXPIRETIME",
    Type => "TYPE",
    ObjectIdletime => "OBJECT IDLETIME",
    ObjectFreq => "OBJECT FREQ",
    Scan => "SCAN",
    Readonly => "READONLY",
    Asking => "ASKING",
    ClusterNodes => "CLUSTER NODES",
    ClusterGetkeysinslot => "CLUSTER GETKEYSINSLOT",
    SentinelMasters => "SENTINEL MASTERS",
    SentinelSlaves => "SENTINEL SLAVES",
    // Only `watch` sends these, and the last only with `--enable-notifications`.
    Psubscribe => "PSUBSCRIBE",
    Punsubscribe => "PUNSUBSCRIBE",
    ClientList => "CLIENT LIST",
    SetNotifications => "CONFIG SET notify-keyspace-events",
}

/// One command. It has no `Debug`, because AUTH's arguments are secret.
#[derive(Clone)]
pub struct Request {
    verb: Verb,
    arguments: Vec<Vec<u8>>,
}

impl Verb {
    pub fn bare(self) -> Request {
        Request { verb: self, arguments: Vec::new() }
    }

    pub fn with(self, argument: impl AsRef<[u8]>) -> Request {
        self.bare().and(argument)
    }
}

impl Request {
    #[must_use]
    pub fn and(mut self, argument: impl AsRef<[u8]>) -> Self {
        self.arguments.push(argument.as_ref().to_vec());
        self
    }

    pub fn verb(&self) -> Verb {
        self.verb
    }

    /// The command as the server receives it.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.verb.words().split(' ').map(str::as_bytes).chain(self.arguments.iter().map(Vec::as_slice))
    }

    /// Appends the command in wire form.
    pub fn pack(&self, out: &mut Vec<u8>) {
        let mut command = redis::Cmd::new();
        self.words().for_each(|word| _ = command.arg(word));
        command.write_packed_command(out);
    }
}
