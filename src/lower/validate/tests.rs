//! Lowerings that are broken on purpose, each in one way.

use std::rc::Rc;

use super::{Fault, Unproved, prove, validate};
use crate::isl;
use crate::lower::tests::nests::{Item, original};
use crate::lower::{Code, For, Program, Run, Store, lower};
use crate::model::{Cond, Int, Region, StmtId};
use crate::schedule::{check, parse};

/// Tiles that divide no side, with masked register tiles, held sums and two packed operands.
const KERNEL: &str = "tile L1=48 L2=64 L3=32; interchange L2t L3t L1t; vectorize L2=4; \
                      unroll-jam L1=2; pack L3t S1.3; pack L1t S1.2";

struct Lowered {
    source: Rc<Region>,
    rewritten: Region,
    program: Program,
}

impl Lowered {
    /// `c[i][j] = c[i][j] - a[i][k] - b[k][j]`, in 27 million instances.
    fn product(steps: &str) -> Lowered {
        let [i, j, k] = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]];
        let (a, b) = (vec![[1, 0, 0, 1000], k], vec![[0, 0, 1, 2000], j]);
        let around = |body: Item, last: Int| Item::Loop {
            first: 0,
            last,
            from_outer: false,
            descends: false,
            body: vec![body],
        };
        let nest = [298, 302, 300]
            .into_iter()
            .fold(Item::Assign(vec![vec![i, j], a, b, vec![i, j]]), around);
        let start = original(&[nest]);
        let steps = parse(steps).unwrap().into_iter().map(|line| line.step);
        let schedule = steps.fold(start.clone(), |schedule, step| {
            schedule.then(&schedule.resolve(&step).unwrap()).unwrap()
        });
        let program = lower(&check(&schedule).unwrap(), 32).unwrap();
        Lowered { source: start.region, rewritten: (*schedule.region).clone(), program }
    }

    fn fault(&self) -> Option<Fault> {
        validate(&self.source, &self.rewritten, &self.program).err().map(|mismatch| mismatch.fault)
    }

    /// What the proof finds, which must be complete.
    fn refutation(&self) -> Option<Fault> {
        match isl::with_budget(12_000_000, || prove(&self.source, &self.program)) {
            Ok(()) => None,
            Err(Unproved::Refuted(fault, _)) => Some(fault),
            Err(why) => panic!("{why}"),
        }
    }

    /// What the windows and the proof both find.
    fn agreed(&self) -> Option<Fault> {
        let fault = self.fault();
        assert_eq!(self.refutation(), fault);
        fault
    }

    fn with_each(mut self, mut change: impl FnMut(&mut Code)) -> Lowered {
        fn visit(code: &mut [Code], change: &mut impl FnMut(&mut Code)) {
            for part in code {
                match part {
                    Code::For(inner) => visit(&mut inner.body, change),
                    Code::If { yes, no, .. } => {
                        [yes, no].into_iter().for_each(|side| visit(side, change))
                    }
                    Code::Run(_) | Code::Block { .. } => {}
                }
                change(part);
            }
        }
        let before = self.program.code.clone();
        visit(&mut self.program.code, &mut change);
        assert_ne!(before, self.program.code, "nothing was broken");
        self
    }

    fn with_loop(self, name: &str, change: impl Fn(&mut For)) -> Lowered {
        self.with_each(|part| match part {
            Code::For(own) if own.name.to_string() == name => change(own),
            _ => {}
        })
    }

    fn with_runs(self, change: impl Fn(&mut Run)) -> Lowered {
        self.with_each(|part| {
            if let Code::Run(run) = part {
                change(run)
            }
        })
    }
}

fn kernel() -> Lowered {
    Lowered::product(KERNEL)
}

fn is_copy(run: &Run) -> bool {
    run.counters.is_empty()
}

#[test]
fn a_right_lowering_passes_in_many_windows() {
    let Lowered { source, rewritten, program } = kernel();
    assert!(program.buffers.len() > 2, "tiles are packed, and sums are held");
    let coverage = validate(&source, &rewritten, &program).unwrap();
    assert!(coverage.windows >= 10 && coverage.instances >= 200, "{coverage:?}");
}

#[test]
fn bounds_that_are_off_by_one_are_caught() {
    let longer = |name, by: Int| kernel().with_loop(name, |own| own.last = own.last.clone() + by);
    assert_eq!(longer("L3", -1).fault(), Some(Fault::Missing));
    assert_eq!(longer("L3t", -1).fault(), Some(Fault::Missing));
    assert_eq!(longer("L3", 1).fault(), Some(Fault::Overrun));
    let tiled = || Lowered::product("tile L1=32 L2=32 L3=32");
    let early =
        tiled().with_loop("L2", |own| own.first = (own.first.clone() - 1).maximum(0.into()));
    assert_eq!(early.agreed(), Some(Fault::Repeated));
}

#[test]
fn a_lost_mask_is_caught() {
    let unmasked = Lowered::product("vectorize L2=4").with_runs(|run| run.mask = Cond::TRUE);
    assert_eq!(unmasked.agreed(), Some(Fault::Stray));
}

#[test]
fn a_tile_that_is_packed_late_or_in_part_is_caught() {
    let late = kernel().with_loop("L3t", |own| own.body.rotate_left(1));
    assert_eq!(late.fault(), Some(Fault::Misread));
    let short = kernel().with_loop("c1", |own| own.last = own.last.clone() - 1);
    assert_eq!(short.fault(), Some(Fault::Misread));
}

#[test]
fn a_held_sum_that_is_not_stored_is_caught() {
    let dropped = kernel().with_runs(|run| {
        if is_copy(run) && matches!(run.places[1].store, Store::Array(_)) {
            run.mask = false.into();
        }
    });
    assert!(matches!(dropped.fault(), Some(Fault::Misread | Fault::Result)));
}

#[test]
fn a_short_buffer_and_a_shared_slot_are_caught() {
    let mut short = kernel();
    let length = &mut short.program.buffers.values_mut().next().unwrap().lengths[0];
    *length = length.clone() - 1;
    assert_eq!(short.fault(), Some(Fault::Overrun));

    let mut shared = kernel();
    shared.program.slots.values_mut().for_each(|slot| *slot = 0);
    assert_eq!(shared.fault(), Some(Fault::Misread));
}

#[test]
fn threads_for_a_loop_that_carries_a_sum_are_caught() {
    let threaded = |name| Lowered::product("tile L3=32").with_loop(name, |own| own.parallel = true);
    assert_eq!(threaded("L1").fault(), None);
    assert_eq!(threaded("L3t").fault(), Some(Fault::Misread));
}

/// The program agrees with the region that the step made, so only the source can tell.
#[test]
fn a_step_that_changes_storage_wrongly_is_caught() {
    let mut staged = Lowered::product("stage S1");
    assert_eq!(staged.agreed(), None);
    let load = StmtId::from_u32(0);
    let row = &mut staged.rewritten.statements[load].accesses[0].subscripts[0];
    *row = row.clone() + 1;
    let staged = staged.with_runs(|run| {
        if run.statement == load {
            run.places[0].subscripts[0] = run.places[0].subscripts[0].clone() + 1;
        }
    });
    assert_eq!(staged.agreed(), Some(Fault::Misread));
}

/// Short vectors and few of them, which isl is quick with.
fn small_kernel() -> Lowered {
    Lowered::product("tile L3=32; interchange L3t L1; vectorize L2=4; pack L3t S1.2; pack L3t S1.3")
}

#[test]
fn the_proof_follows_values_through_buffers() {
    assert_eq!(small_kernel().refutation(), None);
    let late = small_kernel().with_loop("L3t", |own| own.body.rotate_left(1));
    assert_eq!(late.refutation(), Some(Fault::Misread));

    let mut shared = small_kernel();
    shared.program.slots.values_mut().for_each(|slot| *slot = 0);
    assert_eq!(shared.refutation(), Some(Fault::Misread));

    let mut short = small_kernel();
    let length = &mut short.program.buffers.values_mut().next().unwrap().lengths[0];
    *length = length.clone() - 1;
    assert_eq!(short.refutation(), Some(Fault::Overrun));
}

#[test]
fn the_proof_sees_a_result_that_is_not_stored() {
    let dropped = Lowered::product("vectorize L2=4").with_runs(|run| {
        if is_copy(run) && matches!(run.places[1].store, Store::Array(_)) {
            run.mask = false.into();
        }
    });
    assert_eq!(dropped.refutation(), Some(Fault::Result));
}

#[test]
fn only_the_proof_sees_one_lost_instance_far_from_any_border() {
    let lost = Lowered::product("tile L1=32").with_runs(|run| {
        let is_it = run.counters.iter().map(|counter| counter.clone().equals(141));
        run.mask = Cond::all(is_it).negated();
    });
    assert_eq!((lost.fault(), lost.refutation()), (None, Some(Fault::Missing)));
}
