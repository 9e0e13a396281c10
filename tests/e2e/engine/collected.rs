//! The collectors, pointed at the engine and at real servers in the same state.

use std::time::Duration;

use keycase::engine::Engine;
use keycase::evidence::{Finding, Key, Source, Trace};
use keycase::live::ScanBudget;
use keycase::live::collect::{Plan, Visit};
use keycase::live::link::{Address, Dialer};
use keycase::live::socket::Network;
use keycase::live::target::Target;

use super::model::{START, Shorthand};
use crate::support::{Server, catch_up, on_every_build, replica_of};

fn collect(dialer: &dyn Dialer, address: Address) -> Source {
    let keys = ["here", "moved", "nowhere"].map(Key::from);
    let plan = Plan { keys: &keys, pattern: Some(&"*e*".into()), scan: ScanBudget::allowing(Duration::from_secs(60)) };
    Visit::make(dialer, &Target::at(address), plan).unwrap().source()
}

/// All that does not depend on the time or the allocator.
fn outline(trace: &Trace) -> String {
    let finding = |finding: &Finding| match finding {
        Finding::Present(held) => format!("{:?} {:?}", held.type_name, std::mem::discriminant(&held.ttl)),
        other => format!("{other:?}"),
    };
    let looks: Vec<_> = trace.looks.iter().map(|look| (&look.key, finding(&look.finding))).collect();
    let copies: Vec<_> = trace.search.iter().flat_map(|search| &search.copies).map(|c| (&c.name, c.db)).collect();
    let last = trace.readings.last().unwrap();
    let census = trace.census.as_ref().map(|census| census.matched);
    format!("{:?} {:?} {:?} {looks:?} {copies:?} {census:?}", last.role(), last.version(), last.keys())
}

#[test]
fn the_collectors_find_the_same_on_the_engine_as_on_a_real_primary_and_replica() {
    on_every_build(|build| {
        let server = Server::start(build, &["appendonly yes"]);
        let follower = replica_of(&server, &[]);
        let mut engine = Engine::new(1, START);
        let primary = engine.add_node(server.version(), &[("appendonly", "yes")]).unwrap();
        let replica = engine.add_node(server.version(), &[]).unwrap();
        engine.replicate(replica, primary, 0);
        for line in ["HSET here a 1", "EXPIRE here 9000", "SET moved v", "MOVE moved 4", "SET app:nowhere v"] {
            server.run(line);
            engine.line(primary, line);
        }
        catch_up(&follower, &server);

        let network = Network::new(Duration::from_secs(60), None).unwrap();
        let real = collect(&network, Address::tcp("127.0.0.1", follower.port));
        let address = engine.address(replica);
        let modelled = collect(&engine.share(), address);

        assert_eq!((&modelled.gaps, modelled.traces.len()), (&real.gaps, 2));
        for (modelled, real) in modelled.traces.iter().zip(&real.traces) {
            assert_eq!(outline(modelled), outline(real));
            let [modelled, real] = [modelled, real].map(|trace| trace.readings.last().unwrap());
            let invented: Vec<_> = modelled.fields.iter().filter(|(name, _)| real.text(name).is_none()).collect();
            assert!(invented.is_empty(), "a real server has no {invented:?}");
            assert_eq!(modelled.errors.iter().flatten().count(), real.errors.iter().flatten().count());
        }
    });
}
