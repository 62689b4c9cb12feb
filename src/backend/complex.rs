//! Writes out the parts of complex products, which the frontend has made single operations.
//!
//! Each is the textbook formula, unless both parts are NaN. Then the compiler's routine gives the
//! result, as it does in the source. A vector calls it for all lanes if any might need it.

use super::Unwritten;
use crate::contracts::hints;
use crate::frontend::ComplexPart;
use crate::llvm::FloatPredicate::LLVMRealUNO;
use crate::llvm::IntPredicate::LLVMIntULT;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};
use crate::model::Part;

/// clang's own odds against a NaN.
const WEIGHTS: [i32; 2] = [1, (1 << 20) - 1];

/// Replaces all of a function's operations.
pub fn expand(module: &Module, function: Function) -> Result<(), Unwritten> {
    for call in function.instructions() {
        if let Some(product) = ComplexPart::of(call) {
            expand_one(module, call, &product)
                .ok_or(Unwritten("a complex product has no routine"))?;
        }
    }
    Ok(())
}

fn expand_one(module: &Module, call: Value, product: &ComplexPart) -> Option<()> {
    let is_double = call.ty().floating_element()?.float_bytes()? == 8;
    let routine = module.function(if is_double { "__muldc3" } else { "__mulsc3" })?;
    let (builder, [a, b, c, d]) = (Builder::before(module, call), product.factors);
    let [ac, bd, ad, bc] =
        [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| builder.binary(LLVMFMul, x, y));
    let (real, imaginary) = (builder.binary(LLVMFSub, ac, bd), builder.binary(LLVMFAdd, ad, bc));
    let plain = if product.part == Part::Real { real } else { imaginary };

    // Both parts make the same test, which LLVM then merges. Lanes that are off may hold poison.
    let is_nan = |value| builder.compare_floats(LLVMRealUNO, value, value);
    let doubtful = is_nan(real);
    let any = match call.ty().is_vector() {
        true => builder.intrinsic(
            "llvm.vector.reduce.or",
            &[doubtful.ty()],
            &[builder.freeze(doubtful)],
        ),
        false => builder.freeze(doubtful),
    };
    let (start, joined) = (builder.block(), Block::split_before(call));
    let recovery = start.function().append_block("complex.recovery");
    start.terminator().erase();
    builder.move_to(start);
    let weights =
        [module.md_string("branch_weights"), module.md_int(WEIGHTS[0]), module.md_int(WEIGHTS[1])];
    builder.branch(any, recovery, joined).set_metadata("prof", Some(module.md_node(&weights)));

    builder.move_to(recovery);
    let recover = |factors: [Value; 4]| {
        let (both, at) = (builder.call(routine, &factors), product.part as u32);
        if both.ty().is_vector() { builder.lane(both, at) } else { builder.field(both, at) }
    };
    let recovered = match call.ty().vector_parts() {
        Some((_, lanes)) => lane_by_lane(module, &builder, product.factors, lanes, recover),
        None => recover(product.factors),
    };
    let chosen =
        builder.select(builder.binary(LLVMAnd, doubtful, is_nan(imaginary)), recovered, plain);
    let incoming = [(plain, start), (chosen, builder.block())];
    builder.jump(joined);
    call.replace_with(Builder::at_start(module, joined).phi(call.ty(), &incoming));
    call.erase();
    Some(())
}

/// A loop, since a register tile has dozens of products, and hardly ever comes here.
fn lane_by_lane(
    module: &Module,
    builder: &Builder,
    vectors: [Value; 4],
    lanes: u32,
    each: impl FnOnce([Value; 4]) -> Value,
) -> Value {
    let (before, index, ty) = (builder.block(), module.int(32), vectors[0].ty());
    let [body, after] =
        ["complex.lane", "complex.recovered"].map(|name| before.function().append_block(name));
    builder.jump(body);
    builder.move_to(body);
    let (lane, so_far) =
        (builder.phi(index, &[(index.zero(), before)]), builder.phi(ty, &[(ty.zero(), before)]));
    let result = each(vectors.map(|vector| builder.lane_at(vector, lane)));
    let (next, more) =
        (builder.add_nsw(lane, index.constant(1)), builder.with_lane_at(so_far, lane, result));
    lane.add_incoming(next, body);
    so_far.add_incoming(more, body);
    let latch = builder.branch(
        builder.compare(LLVMIntULT, next, index.constant(lanes.into())),
        body,
        after,
    );
    hints::mark(module, latch, "llvm.loop.unroll.disable");
    builder.move_to(after);
    more
}
