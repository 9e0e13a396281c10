//! Looks at keys in the order that keeps the proof of expiry.
//!
//! MEMORY USAGE sees a key that is past its deadline and leaves it there; PTTL reaps it. A size and then -2, with
//! nothing in between, proves expiry. So does `expired_keys` rising by one across PTTL, where MEMORY is blocked.

use super::link::{Dialer, LinkError, Reply};
use super::request::{Request, Verb};
use super::session::{Inspection, Session};
use crate::evidence::{Finding, Held, Key, Moment, Role, Ttl};

/// Two INFO replies a key are too heavy for more keys than this.
const MOST_BRACKETED_KEYS: usize = 32;
const BATCH_KEYS: usize = 1000;
/// Near `maxmemory`, where the server's buffers for a batch push keys out.
const TIGHT_BATCH_KEYS: usize = 20;

/// What each key is like on this node, in the session's database.
pub fn probe(dialer: &dyn Dialer, session: &mut Session, keys: &[&Key]) -> Result<Vec<Finding>, LinkError> {
    let mut findings = vec![None; keys.len()];
    Prober::new(dialer, session, keys.len()).run(keys, false, &mut findings)?;
    Ok(findings.into_iter().flatten().collect())
}

pub(super) struct Prober<'a> {
    dialer: &'a dyn Dialer,
    session: &'a mut Session,
    atomic: bool,
    few_keys: bool,
    /// The node is importing the keys' slot, and answers only after ASKING.
    pub asking: bool,
}

impl<'a> Prober<'a> {
    pub fn new(dialer: &'a dyn Dialer, session: &'a mut Session, keys: usize) -> Self {
        let atomic = session.allows(Verb::Multi) && session.allows(Verb::Exec);
        Self { dialer, session, atomic, few_keys: keys <= MOST_BRACKETED_KEYS, asking: false }
    }

    /// Fills in a finding for each key as it goes, so that a failure loses none of the earlier batches. With
    /// `inspect`, the last round trip also inspects the node.
    pub fn run(
        &mut self,
        keys: &[&Key],
        inspect: bool,
        findings: &mut [Option<Finding>],
    ) -> Result<Option<Inspection>, LinkError> {
        let batch_size = if self.session.is_tight() { TIGHT_BATCH_KEYS } else { BATCH_KEYS };
        let mut waiting: Vec<usize> = (0..keys.len()).rev().collect();
        loop {
            let batch = waiting.split_off(waiting.len().saturating_sub(batch_size));
            let (steps, was_atomic) = (self.steps(), self.atomic);
            let mut requests = self.preamble(!batch.is_empty());
            let preamble = requests.len();
            batch.iter().for_each(|&index| self.request(keys[index], &steps, &mut requests));
            let replies_a_key = (requests.len() - preamble) / batch.len().max(1);

            let sent = self.dialer.now().plus_ms(self.session.opening.clock_ahead_ms.unwrap_or(0));
            let (replies, inspection) = if inspect && waiting.is_empty() {
                self.session.inspect(self.dialer, requests).map(|(replies, found)| (replies, Some(found)))?
            } else {
                (self.session.insist(&requests)?, None)
            };
            let now = replies[..preamble].last().and_then(server_time).unwrap_or(sent);
            // Before 7.4, a server that is out of memory refuses even reads inside MULTI.
            self.atomic &= !replies.iter().any(|reply| reply.error_code() == Some("OOM"));
            let plan_changed = self.atomic != was_atomic || self.steps() != steps;

            for (&index, replies) in batch.iter().zip(replies[preamble..].chunks(replies_a_key.max(1))) {
                let answers = self.answers(replies, was_atomic);
                match answers.map(|answers| judge(&steps, &answers, was_atomic, now)) {
                    Ok(finding) => findings[index] = Some(finding),
                    // An aborted transaction has not touched the key.
                    Err(_) if plan_changed => waiting.push(index),
                    Err(error) => findings[index] = Some(failure(error)),
                }
            }
            if waiting.is_empty() {
                return Ok(inspection);
            }
        }
    }

    fn preamble(&self, has_keys: bool) -> Vec<Request> {
        let opening = &self.session.opening;
        let cluster_replica = opening.in_cluster() && opening.role() == Some(Role::Replica);
        let verbs =
            cluster_replica.then_some(Verb::Readonly).into_iter().chain(self.on_server_clock().then_some(Verb::Time));
        verbs.filter(|&verb| has_keys && self.session.allows(verb)).map(Verb::bare).collect()
    }

    /// A deadline must be on the clock of the readings, which is ours where INFO does not give the server's.
    fn on_server_clock(&self) -> bool {
        self.session.opening.clock_ahead_ms.is_some()
    }

    fn steps(&self) -> Vec<Verb> {
        let (session, opening) = (&self.session, &self.session.opening);
        let size_proves_it = self.atomic && session.allows(Verb::MemoryUsage);
        let bracket = (!size_proves_it && self.few_keys).then_some(Verb::Info);
        let exact_deadline = self.on_server_clock() && opening.version().is_some_and(|version| version.has_redis(7, 0));
        let counts_uses = opening.setting("maxmemory-policy").is_some_and(|policy| policy.ends_with("lfu"));
        let steps = [
            Some(Verb::MemoryUsage),
            bracket,
            Some(Verb::Pttl),
            bracket,
            (!self.atomic).then_some(Verb::MemoryUsage),
            Some(Verb::Type),
            exact_deadline.then_some(Verb::Pexpiretime),
            Some(if counts_uses { Verb::ObjectFreq } else { Verb::ObjectIdletime }),
        ];
        steps.into_iter().flatten().filter(|&verb| session.allows(verb)).collect()
    }

    fn request(&self, key: &Key, steps: &[Verb], out: &mut Vec<Request>) {
        let step = |&verb: &Verb| if verb == Verb::Info { verb.with("stats") } else { verb.with(&key.0) };
        let asking = || self.asking.then(|| Verb::Asking.bare());
        if self.atomic {
            out.extend(asking());
            out.push(Verb::Multi.bare());
            out.extend(steps.iter().map(step));
            out.push(Verb::Exec.bare());
        } else {
            out.extend(steps.iter().flat_map(|verb| asking().into_iter().chain([step(verb)])));
        }
    }

    /// One reply a step, or the error that aborted the transaction.
    fn answers<'r>(&self, replies: &'r [Reply], atomic: bool) -> Result<Vec<&'r Reply>, &'r str> {
        let skipped = usize::from(self.asking);
        match replies.last() {
            _ if !atomic => Ok(replies.iter().skip(skipped).step_by(1 + skipped).collect()),
            Some(Reply::List(answers)) => Ok(answers.iter().collect()),
            _ => Err(replies.iter().find_map(Reply::error).unwrap_or("the reply makes no sense")),
        }
    }
}

fn server_time(reply: &Reply) -> Option<Moment> {
    let [seconds, micros] = reply.items() else { return None };
    Some(Moment::from_seconds(seconds.integer()?).plus_ms(micros.integer()? / 1000))
}

fn failure(error: &str) -> Finding {
    match error.split(' ').collect::<Vec<_>>().as_slice() {
        ["MOVED" | "ASK", _, address] => Finding::Redirected((*address).to_owned()),
        ["NOPERM", ..] => Finding::Unknown("this user may not read the key".into()),
        _ => Finding::Unknown(error.to_owned()),
    }
}

fn judge(steps: &[Verb], answers: &[&Reply], atomic: bool, now: Moment) -> Finding {
    let all = |verb| steps.iter().zip(answers).filter(move |(step, _)| **step == verb).map(|(_, answer)| *answer);
    let number = |verb| all(verb).next().and_then(Reply::integer);
    let type_name = all(Verb::Type).next().and_then(Reply::text).map(String::from);
    if type_name.as_deref() == Some("QUEUED") {
        return Finding::Unknown("the server begins a transaction and does not run it".into());
    }
    let ttl = match (number(Verb::Pttl), type_name.as_deref()) {
        (Some(-2), _) => {
            let sizes = all(Verb::MemoryUsage).filter_map(Reply::integer).count();
            let lingered = sizes == if atomic { 1 } else { 2 };
            let reaped = reaped_one(&all(Verb::Info).collect::<Vec<_>>(), atomic);
            return if lingered || reaped { Finding::Stale } else { Finding::Absent };
        }
        (_, Some("none")) => return Finding::Absent,
        (Some(-1), _) => Ttl::None,
        (Some(left_ms), _) => {
            Ttl::Until(number(Verb::Pexpiretime).filter(|&ms| ms > 0).map_or(now.plus_ms(left_ms), Moment))
        }
        (None, Some(_)) => Ttl::Unknown,
        (None, None) => {
            return failure(answers.iter().find_map(|answer| answer.error()).unwrap_or("PTTL and TYPE are blocked"));
        }
    };
    Finding::Present(Held {
        type_name,
        ttl,
        bytes: number(Verb::MemoryUsage).and_then(|bytes| bytes.try_into().ok()),
        idle_ms: number(Verb::ObjectIdletime).map(|seconds| seconds.saturating_mul(1000)),
        frequency: number(Verb::ObjectFreq).and_then(|count| count.try_into().ok()),
        fields_deadline: None,
    })
}

/// Whether the INFO replies around PTTL show that it alone reaped a key. Outside MULTI that needs both to have
/// come from one read of the socket, which leaves no room for the expiry cycle or another client.
fn reaped_one(bracket: &[&Reply], atomic: bool) -> bool {
    let [before, after] = bracket else { return false };
    let (before, after) = (before.reading(), after.reading());
    let rise = |field| after.number(field)?.checked_sub(before.number(field)?);
    rise("expired_keys") == Some(1) && (atomic || rise("total_reads_processed") == Some(0))
}
