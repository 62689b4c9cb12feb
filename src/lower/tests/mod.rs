//! Dependences, verdicts and lowered loops against enumeration, which shares no code with them.

mod carried;
pub mod nests;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, iproduct};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use self::nests::{DEEPEST, Event, Form, Instance, events, form, nests, original, value};
use crate::isl;
use crate::lower::validate::{Unproved, prove, validate};
use crate::lower::{self, Code, LANE};
use crate::model::Int;
use crate::schedule::{Illegal, Legal, Schedule, Step, Witness, check, parse, remedies};

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer or another run.
fn for_all<S: Strategy>(strategy: S, test: impl Fn(S::Value) -> Result<(), TestCaseError>) {
    let mut config = ProptestConfig { failure_persistence: None, ..Default::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    TestRunner::new(config).run(&strategy, test).unwrap_or_else(|error| panic!("{error}"));
}

/// The instances that the lowered loops run, in order, for one value of `size`.
fn executed(legal: &Legal, size: Int) -> Result<Vec<Instance>, lower::Unlowered> {
    fn run(code: &[Code], vars: &mut [Int], params: &[Int], all: &mut Vec<Instance>) {
        for code in code {
            match code {
                Code::For(for_loop) => {
                    let values = for_loop.first.evaluate(vars, params)
                        ..=for_loop.last.evaluate(vars, params);
                    let is_taken = |at: &Int| {
                        for_loop.multiples_of.is_none() || *at >= 0 && at % params[0] == 0
                    };
                    for at in values.step_by(for_loop.step as usize).filter(is_taken) {
                        vars[for_loop.var] = at;
                        run(&for_loop.body, vars, params, all);
                    }
                }
                Code::If { cond, yes, no } => {
                    run(if cond.holds(vars, params) { yes } else { no }, vars, params, all)
                }
                // Copies to and from buffers have no counters.
                Code::Run(run) if run.counters.is_empty() => {}
                Code::Run(run) => {
                    for lane in 0..run.lanes.unwrap_or(1) {
                        vars[LANE] = lane.into();
                        let point =
                            run.counters.iter().map(|counter| counter.evaluate(vars, params));
                        let instance = (run.statement.index(), point.collect());
                        all.extend(run.mask.holds(vars, params).then_some(instance));
                    }
                }
                Code::Block { .. } => unreachable!("no statement fills or copies"),
            }
        }
    }
    let mut all = Vec::new();
    run(&lower::lower(legal, 16)?.code, &mut [0; LANE + 1], &[size], &mut all);
    Ok(all)
}

/// The pairs that touch one cell, at least one writing, in the source's order.
fn conflicts(events: &[Event]) -> impl Iterator<Item = [&Instance; 2]> {
    let pairs = events.iter().tuple_combinations().filter(|(a, b)| a.conflicts_with(b));
    pairs.map(|(a, b)| [&a.instance, &b.instance])
}

/// The conflicts that `order` turns round.
fn reversed(events: &[Event], order: &[Instance]) -> Vec<[Instance; 2]> {
    let place: BTreeMap<_, _> = order.iter().zip(0..).collect();
    conflicts(events)
        .filter(|[a, b]| place[a] > place[b])
        .map(|pair| pair.map(Clone::clone))
        .collect()
}

fn pair(witness: &Witness) -> [Instance; 2] {
    [&witness.source, &witness.sink].map(|end| (end.statement.index(), end.point.clone()))
}

#[test]
fn dependences_are_those_that_enumeration_finds() {
    for_all(nests(), |nests| {
        let (events, schedule) = (events(&nests), original(&nests));
        let mut expected = BTreeSet::new();
        for (a, b) in events.iter().tuple_combinations() {
            let touches = iproduct!(a.touches.iter().enumerate(), b.touches.iter().enumerate());
            let shared = touches.filter(|((_, x), (_, y))| x.0 == y.0 && (x.1 || y.1));
            expected.extend(shared.map(|((x, _), (y, _))| (&a.instance, x, &b.instance, y)));
        }
        let mut found = BTreeSet::new();
        for dependence in &schedule.deps.list {
            let (source, sink) = (dependence.source, dependence.sink);
            let [sources, sinks] = [source, sink].map(|end| {
                let all = events.iter().map(|event| &event.instance);
                all.filter(move |instance| instance.0 == end.statement.index())
            });
            let pairs = dependence.pairs.to_cond().unwrap();
            let ours = iproduct!(sources, sinks)
                .filter(|(a, b)| pairs.holds(&[&a.1[..], &b.1].concat(), &[]));
            found.extend(ours.map(|(a, b)| (a, source.access, b, sink.access)));
        }
        prop_assert_eq!(found, expected);
        Ok(())
    });
}

/// A `map` that gives each statement these dimensions, each a form and its divisor.
fn map_text(schedule: &Schedule, times: &[Vec<(Form, Int)>]) -> String {
    let parts =
        schedule.region.statements.values().zip(times.iter().cycle()).map(|(statement, time)| {
            let counters = &["i", "j", "k"][..statement.depth()];
            let dimension = |(form, divisor): &(Form, Int)| {
                let terms =
                    counters.iter().zip(form).map(|(name, factor)| format!("{factor}*{name}"));
                format!("floor(({} + {})/{divisor})", terms.format(" + "), form[DEEPEST])
            };
            format!(
                "{}[{}] -> [{}]",
                statement.name,
                counters.join(","),
                time.iter().map(dimension).join(",")
            )
        });
    format!("map {{ {} }}", parts.format("; "))
}

#[test]
fn the_verdict_on_an_affine_schedule_is_that_of_enumeration() {
    let dimension = (form(), prop_oneof![5 => Just(1), 1 => 2..=3i128]);
    let times = (1..=3usize).prop_flat_map(move |dims| vec(vec(dimension.clone(), dims), 1..=2));
    let verdicts = [Cell::new(0), Cell::new(0)];
    for_all((nests(), times), |(nests, times)| {
        let (events, original) = (events(&nests), original(&nests));
        let time = |(statement, point): &Instance| {
            let dimensions = times[statement % times.len()].iter();
            dimensions.map(|(form, divisor)| value(form, point).div_euclid(*divisor)).collect_vec()
        };
        let order =
            events.iter().map(|event| event.instance.clone()).sorted_by_key(time).collect_vec();
        let broken = reversed(&events, &order);
        let step =
            &original.resolve(&parse(&map_text(&original, &times)).unwrap()[0].step).unwrap();
        match check(&original.then(step).unwrap()) {
            Ok(legal) => {
                prop_assert!(broken.is_empty(), "accepted in spite of {broken:?}");
                prop_assert_eq!(&executed(&legal, 1).unwrap(), &order);
            }
            Err(illegal) => prop_assert!(broken.contains(&pair(illegal.witness().unwrap()))),
        }
        if !order.iter().eq(events.iter().map(|event| &event.instance)) {
            verdicts[usize::from(broken.is_empty())].update(|count| count + 1);
        }
        Ok(())
    });
    assert!(verdicts.iter().all(|count| count.get() >= 20), "too one-sided: {verdicts:?}");
}

/// Steps in which `@` stands for a loop, `$` for a statement and `%` for a number.
const TEMPLATES: &[&str] = &[
    "interchange @ @",
    "reverse @",
    "skew @ @=%",
    "matrix @ @ = [[1,%],[0,1]]",
    "tile @=%",
    "tile @=% @=%",
    "tile @=size",
    "tile @=size @=size",
    "tile @=% @=size",
    "distribute @",
    "distribute @ ($)",
    "fuse @ @",
    "shift @=%",
    "peel @=%",
    "unroll-jam @=%",
    "vectorize @=%",
    "parallel @",
    "pack @ $.1",
    "split @",
    "split @ $ last",
    "idiom @",
    "cutoff $=% @=%",
    "pluto",
    "feautrier",
];

/// A template with names that the schedule has, and numbers that are mostly small.
fn fill(template: &str, schedule: &Schedule, picks: &[usize]) -> String {
    const NUMBERS: [i64; 12] = [1, 1, 2, 2, 2, 3, 3, 4, 0, -1, 1 << 40, i64::MIN];
    let loops = schedule.loops().into_iter().map(|(_, node)| node.name.to_string()).collect_vec();
    let statements = schedule
        .region
        .statements
        .values()
        .map(|statement| statement.name.to_string())
        .collect_vec();
    let mut picks = picks.iter().cycle();
    let mut pick = |from: &[String]| {
        from.get(picks.next().unwrap() % from.len().max(1)).cloned().unwrap_or("L1".into())
    };
    let letter = |letter| match letter {
        '@' => pick(&loops),
        '$' => pick(&statements),
        '%' => pick(&NUMBERS.map(|number| number.to_string())),
        other => other.to_string(),
    };
    template.chars().map(letter).collect()
}

#[test]
fn any_steps_are_refused_or_run_each_instance_once_and_in_a_right_order() {
    let steps = vec((select(TEMPLATES), vec(0..60usize, 4)), 1..=5);
    const PROOF_OPERATIONS: u32 = 50_000;
    let (ran, proved) = (Cell::new(0), Cell::new(0));
    for_all((nests(), steps, 1..=3i128), |(nests, templates, size)| {
        let (events, original) = (events(&nests), original(&nests));
        let (mut schedule, mut steps) = (original.clone(), Vec::new());
        for (template, picks) in templates {
            let text = fill(template, &schedule, &picks);
            let step = parse(&text).unwrap().remove(0).step;
            prop_assert_eq!(&parse(&step.to_string()).unwrap()[0].step, &step);
            let Ok(step) = schedule.resolve(&step) else { continue };
            let again = schedule.resolve(&parse(&step.to_string()).unwrap()[0].step);
            prop_assert_eq!(again.as_ref(), Ok(&step));
            let Ok(next) = schedule.then(&step) else { continue };
            prop_assert!(
                !matches!(step, Step::Search(_)) || check(&next).is_ok(),
                "{step} is refused"
            );
            (schedule, steps) = (next, [steps, vec![step]].concat());
        }
        let text = steps.iter().join("; ");
        isl::budget(2_000_000);
        match check(&schedule) {
            Ok(legal) => {
                let Ok(order) = executed(&legal, size) else { return Ok(()) };
                let program = lower::lower(&legal, 16).unwrap();
                prop_assert_eq!(validate(&original.region, &schedule.region, &program).err(), None);
                let proof =
                    isl::with_budget(PROOF_OPERATIONS, || prove(&original.region, &program));
                prop_assert!(!matches!(proof, Err(Unproved::Refuted(..))), "{text}: {proof:?}");
                proved.update(|count| count + usize::from(proof.is_ok() && !steps.is_empty()));
                ran.update(|count| count + usize::from(!steps.is_empty()));
                let all = events.iter().map(|event| &event.instance).sorted();
                prop_assert!(order.iter().sorted().eq(all), "{text} runs {order:?}");
                prop_assert!(reversed(&events, &order).is_empty(), "{text} runs {order:?}");
            }
            Err(Illegal::Undecided(_)) => {}
            Err(illegal) => {
                let witness = pair(illegal.witness().unwrap());
                prop_assert!(conflicts(&events).contains(&witness.each_ref()), "{text}: {illegal}");
                for remedy in remedies(&original, &steps).iter().take(1) {
                    let mended = remedy.applied_to(&steps);
                    isl::budget(2_000_000);
                    let mended = original.after(&mended);
                    let Ok(order) = executed(&check(&mended.unwrap()).unwrap(), size) else {
                        continue;
                    };
                    prop_assert!(reversed(&events, &order).is_empty(), "{text} with {remedy}");
                }
            }
        }
        Ok(())
    });
    assert!(ran.get() >= 64, "only {} schedules ran", ran.get());
    assert!(proved.get() >= 32, "only {} were proved", proved.get());
}

#[test]
fn any_text_is_an_error_with_a_place_or_steps_that_print_as_they_parse() {
    let words = TEMPLATES
        .iter()
        .flat_map(|template| template.split_inclusive([' ', '=', '[', ']', ',', '(']));
    let others =
        ["map ", "expand ", "into ", "{", "}", "->", "f:", "\"", ";", "\r", "\n", "#", "-"];
    let word = |template: &str| template.replace('@', "L1").replace('$', "S1").replace('%', "2");
    let piece =
        prop_oneof![9 => select(words.chain(others).map(word).collect_vec()), 1 => ".{0,3}"];
    for_all(vec(vec(piece, 0..8), 40), |texts| {
        for text in texts.iter().map(|pieces| pieces.concat()) {
            match parse(&text) {
                Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
                Ok(lines) => {
                    let again = parse(&lines.iter().map(|line| &line.step).join("\n")).unwrap();
                    prop_assert!(
                        again.iter().map(|line| &line.step).eq(lines.iter().map(|line| &line.step))
                    );
                }
            }
        }
        Ok(())
    });
}
