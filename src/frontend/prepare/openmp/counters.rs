//! flang counts a thread's share from 0, and adds the lower bound in the body. This makes the loop
//! count from that bound, as clang's does.

use super::is_given;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::IntPredicate::LLVMIntULT;
use crate::llvm::Opcode::{LLVMAdd, LLVMSub};
use crate::llvm::{Builder, Module, Value};

/// The runtime's upper bound is at least its lower bound less one, so the new bounds do not wrap.
pub fn start_at_lower_bound(module: &Module, cfg: &Cfg, id: usize) -> Option<()> {
    let (before, latch) = cfg.preheader_and_latch(id)?;
    let [before, header, latch] =
        [before, cfg.loops[id].blocks.start, latch].map(|block| cfg.blocks[block]);
    let test = header.terminator().branch_condition()?;
    let [counter, count] = test.operands()[..] else { return None };
    (test.int_predicate() == Some(LLVMIntULT) && header.phis().contains(&counter)).then_some(())?;
    let one = counter.ty().constant(1);
    let span = (count.is_a(LLVMAdd) && count.operand(1) == one).then(|| count.operand(0))?;
    let [last, first] = span.operands()[..] else { return None };
    let next = counter.incoming_from(latch)?;
    let adds = |sum: &Value, term| sum.is_a(LLVMAdd) && sum.operands() == [counter, term];
    let mut sums = counter.users();
    sums.retain(|&user| user != test && user != next);
    let is_flangs = span.is_a(LLVMSub)
        && [first, last].into_iter().all(is_given)
        && counter.incoming_from(before)?.as_int() == Some(0)
        && adds(&next, one)
        && [next, test].iter().all(|value| value.users().len() == 1)
        && sums.iter().all(|sum| adds(sum, first));
    is_flangs.then_some(())?;

    counter.replace_operand(counter.ty().zero(), first);
    test.set_operand(1, Builder::after(module, count).binary(LLVMAdd, last, one));
    next.drop_poison_flags();
    for sum in sums {
        sum.replace_with(counter);
        sum.erase();
    }
    Some(())
}
