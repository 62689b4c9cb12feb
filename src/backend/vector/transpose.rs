//! Copies that turn a tile's rows into columns, by square blocks that are transposed in registers.
//!
//! A cell may be copied twice, so the last block in each direction ends with the tile and overlaps the
//! one before. Only a tile that is narrower than a block is copied cell by cell.

use itertools::Itertools;

use super::Lanes;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Written};
use crate::llvm::IntPredicate::LLVMIntSGE;
use crate::llvm::Opcode::LLVMSub;
use crate::llvm::{Builder, Type, Value};
use crate::lower::{Code, For, ForLabel, LANE, Run};
use crate::model::{Aff, Cond, Int, one_var};

/// The most rows in a block, all of which are in registers at once.
const MOST_ROWS: u32 = 8;
/// The bytes of a vector within which x86 shuffles cheaply.
const SEGMENT: u32 = 16;

/// Two loops that pack a rectangle. The inner one goes along the source, and the outer along the buffer.
pub struct Transposition<'p> {
    loops: [&'p For; 2],
    run: &'p Run,
    element: Type,
    /// The rows and columns of a block.
    side: u32,
}

impl Emitter<'_> {
    pub fn transposition<'p>(&self, outer: &'p For) -> Option<Transposition<'p>> {
        let (ForLabel::Packing(_), [Code::For(inner)]) = (outer.name, &outer.body[..]) else {
            return None;
        };
        let [Code::Run(run @ Run { lanes: None, .. })] = &inner.body[..] else { return None };
        let statement = self.program.statement(run);
        let bytes = statement.lane_bytes()?;
        let element = self.binding.values[statement.nodes.values().exactly_one().ok()?.value].ty();
        let walks = |access: usize, along: &For| {
            let place = run.places[access].substitute(&one_var(along.var, Aff::var(LANE)));
            let cells = self.program.lane_stride(&place);
            along.step == 1
                && along.needed == Cond::TRUE
                && cells.map(|cells| cells * self.program.unit(place.store)) == Some(bytes.into())
        };
        let is_rectangle = !inner.first.uses(outer.var) && !inner.last.uses(outer.var);
        let side = (self.vector_unit.preferred_bytes / bytes).min(MOST_ROWS);
        (is_rectangle
            && run.mask == Cond::TRUE
            && side >= 2
            && self.module.store_size(element) == Some(bytes.into())
            && element.int_bits() != Some(1)
            && walks(0, inner)
            && walks(1, outer))
        .then_some(Transposition { loops: [outer, inner], run, element, side })
    }

    pub fn transposing_copy(&mut self, copy: &Transposition) -> Written<()> {
        let [outer, inner] = copy.loops;
        let mut ends = |along: &For| Ok([self.aff(&along.first)?, self.aff(&along.last)?]);
        let [rows, columns] = [ends(outer)?, ends(inner)?];
        let span = self.index.constant(Int::from(copy.side) - 1);
        let last_start = |[_, last]: [Value; 2]| self.builder.binary(LLVMSub, last, span);
        let (last_row, last_column) = (last_start(rows), last_start(columns));
        let has_block = self.both([
            self.builder.compare(LLVMIntSGE, last_row, rows[0]),
            self.builder.compare(LLVMIntSGE, last_column, columns[0]),
        ]);
        self.when(has_block, |this| {
            this.blocks_along(outer, rows, last_row, copy.side, |this| {
                this.blocks_along(inner, columns, last_column, copy.side, |this| {
                    this.one_block(copy)
                })
            })
        })?;
        self.when(self.builder.not(has_block), |this| this.loop_between(outer, rows[0], rows[1]))
    }

    /// Writes `body` for the start of each block between `ends`.
    fn blocks_along(
        &mut self,
        along: &For,
        ends: [Value; 2],
        last_start: Value,
        side: u32,
        body: impl FnOnce(&mut Self) -> Written<()>,
    ) -> Written<()> {
        self.counted_loop(ends, side.into(), &[], |this, start, _| {
            let start = this.builder.intrinsic("llvm.smin", &[this.index], &[start, last_start]);
            this.vars.insert(along.var, start);
            body(this).map(|()| Vec::new())
        })?;
        self.vars.remove(&along.var);
        Ok(())
    }

    fn one_block(&mut self, copy: &Transposition) -> Written<()> {
        let statement = self.program.statement(copy.run);
        self.builder.locate_like(self.binding.values[statement.origin]);
        let [outer, inner] = copy.loops.map(|along| along.var);
        let lines = |across: usize, along: usize| {
            let wide = copy.run.substitute(&one_var(along, Aff::var(along) + Aff::var(LANE)));
            let line =
                |at: u32| wide.substitute(&one_var(across, Aff::var(across) + Int::from(at)));
            (0..copy.side).map(line).collect_vec()
        };
        let (rows, columns) = (lines(outer, inner), lines(inner, outer));
        let lanes =
            |run| Lanes::all_on(Instance { run, statement, values: Default::default() }, copy.side);
        let loaded = rows.iter().map(|row| self.load_lanes(&lanes(row), 0, copy.element));
        let loaded = loaded.try_collect()?;
        let segment = SEGMENT / statement.lane_bytes().unwrap_or(SEGMENT);
        let turned = transposed(&self.builder, loaded, segment.clamp(1, copy.side));
        columns
            .iter()
            .zip(turned)
            .try_for_each(|(run, line)| self.store_lanes(&lanes(run), 1, line))
    }
}

/// The columns of a square. Its squares of `segment` rows are transposed in place by interleaving, and
/// are then exchanged whole.
fn transposed(builder: &Builder, mut rows: Vec<Value>, segment: u32) -> Vec<Value> {
    let side = rows.len() as u32;
    let mix = |rows: &[Value], [a, b]: [u32; 2], source: &dyn Fn(u32) -> u32| {
        builder.shuffle_pair([a, b].map(|at| rows[at as usize]), (0..side).map(source))
    };
    for _ in 0..segment.ilog2() {
        let interleaved = |row: u32| {
            let first = row / segment * segment + row % segment / 2;
            let half = row % 2 * (segment / 2);
            let source =
                |lane| lane % 2 * side + lane / segment * segment + half + lane % segment / 2;
            mix(&rows, [first, first + segment / 2], &source)
        };
        rows = (0..side).map(interleaved).collect();
    }
    for width in (segment.ilog2()..side.ilog2()).map(|bit| 1 << bit) {
        let exchanged = |row: u32| {
            let source =
                |lane: u32| u32::from(lane & width != 0) * side + (lane & !width | row & width);
            mix(&rows, [row & !width, row | width], &source)
        };
        rows = (0..side).map(exchanged).collect();
    }
    rows
}
