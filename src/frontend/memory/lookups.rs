//! How far an address that data chooses can reach, as in `table[pixel]`.

use super::bounds;
use crate::frontend::control::domains::Domains;
use crate::frontend::symbolic::Evaluator;
use crate::llvm::{GepIndex, Opcode, Value};
use crate::model::{Aff, Int};

/// A longer stretch would take in the array's neighbours, so that the test of overlap failed.
const LONGEST: Int = 1 << 20;
/// The most operations that are followed back from an index.
const DEEPEST: usize = 8;

/// A number from `start` to `start + slack`.
struct Interval {
    start: Aff,
    slack: Int,
}

impl Interval {
    fn plus(self, other: Interval) -> Interval {
        Interval { start: self.start + other.start, slack: self.slack.saturating_add(other.slack) }
    }

    fn times(self, factor: Int) -> Interval {
        let start = if factor < 0 { self.start + self.slack } else { self.start };
        Interval { start: start * factor, slack: self.slack.saturating_mul(factor.abs()) }
    }
}

/// The bytes that a load or store may touch: the offset of the first from its array's base, and
/// their number.
pub fn reach(evaluator: &mut Evaluator, domains: &Domains, access: Value) -> Option<(Aff, Int)> {
    let (data, address) = match access.opcode()? {
        Opcode::LLVMStore => (access.operand(0), access.operand(1)),
        _ => (access, access.operand(0)),
    };
    let Interval { start, slack } = Reader { evaluator, domains }.address(address)?;
    let bytes = slack.saturating_add(evaluator.module.store_size(data.ty())?.into());
    (bytes <= LONGEST).then_some((start, bytes))
}

struct Reader<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    domains: &'a Domains,
}

impl Reader<'_, '_> {
    fn address(&mut self, mut pointer: Value) -> Option<Interval> {
        let mut sum = Interval { start: 0.into(), slack: 0 };
        while self.evaluator.read(pointer).is_none() {
            for step in pointer.gep_indices(self.evaluator.module)? {
                sum = sum.plus(match step {
                    GepIndex::Bytes(bytes) => Interval { start: Int::from(bytes).into(), slack: 0 },
                    GepIndex::Scaled(index, bytes) => {
                        self.index(index, DEEPEST)?.times(bytes.into())
                    }
                });
            }
            pointer = pointer.operand(0);
        }
        Some(sum.plus(self.exact(pointer)?))
    }

    /// A value that is affine under the assumptions that are made anyway.
    fn exact(&mut self, value: Value) -> Option<Interval> {
        let start = bounds::exact(self.evaluator, self.domains, value)?.as_affine()?;
        Some(Interval { start, slack: 0 })
    }

    /// An integer, read as signed.
    fn index(&mut self, value: Value, depth: usize) -> Option<Interval> {
        let anywhere = |module| {
            let [low, high] = value.range(module)?.map(Int::from);
            (low <= high).then(|| Interval { start: low.into(), slack: high - low })
        };
        let known = self.exact(value).or_else(|| self.operation(value, depth.checked_sub(1)?));
        known
            .into_iter()
            .chain(anywhere(self.evaluator.module))
            .min_by_key(|interval| interval.slack)
    }

    fn operation(&mut self, value: Value, depth: usize) -> Option<Interval> {
        use Opcode::*;
        let mut operand = |at| self.index(value.operand(at), depth);
        let right = || value.operand(1).as_int().map(Int::from);
        match value.opcode()? {
            LLVMSExt => operand(0),
            LLVMZExt if value.no_unsigned_wrap() => operand(0),
            _ if !value.no_signed_wrap() => None,
            LLVMAdd | LLVMOr => Some(operand(0)?.plus(operand(1)?)),
            LLVMSub => Some(operand(0)?.plus(operand(1)?.times(-1))),
            LLVMMul => Some(operand(0)?.times(right()?)),
            LLVMShl => Some(operand(0)?.times(1 << right().filter(|bits| (0..63).contains(bits))?)),
            _ => None,
        }
    }
}
