//! The simulator against a model written from the definitions, with no thought for speed.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;

use super::*;

/// The outcome of touching each of `lines` in turn.
fn outcomes(sets: u64, ways: u64, policy: Policy, lines: &[u64]) -> Vec<Outcome> {
    // (line, when it came in)
    let mut resident: Vec<(u64, usize)> = Vec::new();
    let touch = |(now, &line): (usize, &u64)| {
        let set =
            resident.iter().copied().filter(|held| held.0 % sets == line % sets).collect_vec();
        if set.iter().any(|held| held.0 == line) {
            return Outcome::Hit;
        }
        resident.push((line, now));
        if (set.len() as u64) < ways {
            return Outcome::Miss;
        }
        let last_use = |line| lines[..now].iter().rposition(|&used| used == line);
        let wait = |line| lines[now..].iter().position(|&used| used == line).unwrap_or(usize::MAX);
        let victim = match policy {
            Policy::Lru => set.iter().min_by_key(|held| last_use(held.0)),
            Policy::Fifo => set.iter().min_by_key(|held| held.1),
            Policy::Optimal => set.iter().max_by_key(|held| (wait(held.0), held.0)),
        };
        resident.retain(|held| Some(held) != victim);
        Outcome::Eviction(victim.unwrap().0)
    };
    lines.iter().enumerate().map(touch).collect()
}

/// The fewest misses of any choice of victims, by trying them all.
fn fewest_misses(resident: &[u64], ways: usize, lines: &[u64]) -> u64 {
    let Some((line, rest)) = lines.split_first() else { return 0 };
    if resident.contains(line) {
        return fewest_misses(resident, ways, rest);
    }
    let choices = resident.iter().copied().combinations(resident.len().min(ways - 1));
    1 + choices.map(|kept| fewest_misses(&[kept, vec![*line]].concat(), ways, rest)).min().unwrap()
}

fn origin(access: &Access) -> Origin {
    let (array, site) = (ArrayId((access.address % 3) as u32), SiteId(access.size % 4));
    Origin { array, site, ..Origin::default() }
}

/// What reaches the first level: an address on each line that counts.
fn touches(config: &Config, trace: &[Access]) -> Vec<(u64, Origin)> {
    let mut touches = Vec::new();
    for access in trace {
        let size = if config.ignore_sizes { 1 } else { access.size.max(1) };
        let bytes = (0..size).filter_map(|byte| access.address.checked_add(byte.into()));
        let lines = bytes.unique_by(|byte| byte / config.cache.first().line_bytes());
        let once = lines.map(|address| (address, origin(access))).collect_vec();
        touches.extend(once.repeat(if access.kind == Kind::Modify { 2 } else { 1 }));
    }
    touches
}

/// Checks one level's result, and returns what goes on to the next.
fn check_level(
    result: &LevelResult,
    policy: Policy,
    arriving: &[(u64, Origin)],
) -> Vec<(u64, Origin)> {
    let level = result.level;
    let lines = arriving.iter().map(|access| access.0 / level.line_bytes()).collect_vec();
    let real = outcomes(level.sets(), level.ways(), policy, &lines);
    let shadow = outcomes(1, level.lines(), policy, &lines);
    let (mut total, mut evictions) = (Tally::default(), BTreeMap::new());
    let mut arrays = BTreeMap::<_, Tally>::new();
    let mut sites = BTreeMap::<_, Tally>::new();
    let mut sets = BTreeMap::<_, Tally>::new();
    for (now, (_, origin)) in arriving.iter().enumerate() {
        let verdict = match (real[now], shadow[now]) {
            (Outcome::Hit, _) => Verdict::Hit,
            _ if !lines[..now].contains(&lines[now]) => Verdict::Compulsory,
            (_, Outcome::Hit) => Verdict::Conflict,
            _ => Verdict::Capacity,
        };
        total.count(verdict);
        arrays.entry(origin.array).or_default().count(verdict);
        sites.entry(origin.site).or_default().count(verdict);
        sets.entry((lines[now] % level.sets()) as usize).or_default().count(verdict);
        if let Outcome::Eviction(victim) = real[now] {
            let fetch = (0..now).rfind(|&at| lines[at] == victim && real[at].is_miss()).unwrap();
            *evictions.entry((origin.array, arriving[fetch].1.array)).or_default() += 1;
        }
    }
    let (hits, misses) = (total.hits, total.misses());
    assert_eq!(result.counts, Counts { hits, misses, evictions: evictions.values().sum() });
    if let Some(profile) = &result.profile {
        assert_eq!(profile.total(), total);
        assert_eq!(profile.arrays().collect::<BTreeMap<_, _>>(), arrays);
        assert_eq!(profile.sites().collect::<BTreeMap<_, _>>(), sites);
        assert_eq!(profile.sets(), sets);
        assert_eq!(profile.evictions(), evictions);
    }
    arriving
        .iter()
        .zip(real)
        .filter(|(_, outcome)| outcome.is_miss())
        .map(|arrival| *arrival.0)
        .collect()
}

fn configs() -> impl Strategy<Value = Config> {
    let level = (1..6u64, prop_oneof![1..5u64, 8..20u64], 0..4u32);
    let policy = prop::sample::select(&[Policy::Lru, Policy::Fifo, Policy::Optimal][..]);
    let detail = prop::sample::select(&[Detail::Counts, Detail::Profile, Detail::Elements][..]);
    (prop::collection::vec(level, 1..4), policy, detail, any::<bool>()).prop_map(
        |(levels, policy, detail, ignore_sizes)| {
            let levels = levels.into_iter().sorted_by_key(|level| level.2);
            let mut levels = levels.map(|(sets, ways, b)| Level::new(sets, ways, 1 << b).unwrap());
            Config { cache: levels.join(",").parse().unwrap(), policy, detail, ignore_sizes }
        },
    )
}

fn traces() -> impl Strategy<Value = Vec<Access>> {
    let kind = prop::sample::select(&[Kind::Load, Kind::Store, Kind::Modify][..]);
    let address = prop_oneof![4 => 0..40u64, 4 => 0..400u64, 1 => u64::MAX - 8..=u64::MAX];
    let access = (kind, address, 0..6u32);
    let access = access.prop_map(|(kind, address, size)| Access { kind, address, size });
    prop::collection::vec(access, 0..100)
}

proptest! {
    #[test]
    fn every_level_agrees_with_the_model(config in configs(), trace in traces()) {
        let mut simulation = Simulation::new(&config);
        let mut observed = Vec::new();
        for access in &trace {
            simulation.feed(*access, &origin(access), |touch| observed.push(touch)).unwrap();
        }
        let results = simulation.finish(|_, touches| observed.extend(touches));
        let mut arriving = touches(&config, &trace);
        prop_assert_eq!(observed.len(), arriving.len());
        for (depth, result) in results.iter().enumerate() {
            arriving = check_level(result, config.policy, &arriving);
            let missed = observed.iter().filter(|touch| touch.levels_missed > depth);
            prop_assert_eq!(missed.count(), arriving.len());
        }
    }

    #[test]
    fn counting_in_batches_changes_nothing(config in configs(), trace in traces()) {
        let config = Config { detail: Detail::Counts, ..config };
        let Some(mut counter) = Counter::new(&config) else { return Ok(()) };
        let mut simulation = Simulation::new(&config);
        for access in trace.repeat(20) {
            counter.feed(access);
            simulation.feed(access, &Origin::default(), |_| ()).unwrap();
        }
        let counts = |levels: Vec<LevelResult>| levels.iter().map(|level| level.counts).collect_vec();
        prop_assert_eq!(counts(counter.finish()), counts(simulation.finish(|_, _| ())));
    }

    #[test] fn no_choice_of_victims_beats_optimal(
        ways in 1..4usize,
        lines in prop::collection::vec(0..5u64, 0..12),
    ) {
        let level = Level::new(1, ways as u64, 2).unwrap();
        let mut cache = Cache::new(level, Policy::Optimal, &lines);
        lines.iter().for_each(|&line| _ = cache.touch(line));
        prop_assert_eq!(cache.counts().misses, fewest_misses(&[], ways, &lines));
    }
}

#[test]
fn a_vector_charges_each_line_to_its_first_lane_there() {
    let mut simulator = Simulator::new(&"1K:1:32".parse().unwrap(), Detail::Elements);
    let origin = Origin { array: ArrayId(2), offset: 24, lane_bytes: 4, ..Origin::default() };
    simulator.access(Access { kind: Kind::Load, address: 1024 + 24, size: 16 }, &origin, |_| ());
    let elements = simulator.finish()[0].profile.as_ref().unwrap().elements(ArrayId(2));
    let seen = elements.iter().map(|(&at, tally)| (at, tally.compulsory, tally.hits)).collect_vec();
    assert_eq!(seen, [(24, 1, 0), (28, 0, 1), (32, 1, 0), (36, 0, 1)]);
}
