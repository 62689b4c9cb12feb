//! Matrices as Rust holds them, bounds checks included. Each kernel sweeps one against the grain.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_slices(a: &mut [f64], b: &[f64], n: usize, m: usize) {
    for j in 0..m {
        for i in 0..n {
            a[i * m + j] = a[i * m + j] * 0.5 + b[i * m + j];
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_arrays(a: &mut [[f64; 160]; 140], n: usize, m: usize) {
    for j in 0..m {
        for i in 0..n {
            a[i][j] = a[i][j] * 0.5 + i as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_vectors(a: &mut [Vec<f64>], b: &[Vec<f64>], m: usize) {
    for j in 0..m {
        for i in 0..a.len() {
            a[i][j] += b[i][j];
        }
    }
}

fn main() {
    set_hook(Box::new(|_| {}));
    let mut table = [[1.0; 160]; 140];
    for (n, m) in black_box([(0, 5), (5, 0), (1, 1), (33, 17), (131, 135)]) {
        let b: Vec<f64> = (0..n * m).map(|at| 1.0 / (at + 1) as f64).collect();
        let mut a = b.clone();
        kernel_slices(&mut a, &b, n, m);
        kernel_arrays(&mut table, n, m);
        // One row too many: the stores before the panic, and no others, must happen.
        let overrun = AssertUnwindSafe(|| kernel_slices(&mut a, &b, n + 1, m));
        let panicked = catch_unwind(overrun).is_err();
        let cells = a.iter().chain(table.as_flattened());
        let hash = cells.fold(0u64, |hash, cell| hash.wrapping_mul(31) ^ cell.to_bits());
        println!("{panicked} {hash:016x}");
    }
    for (n, short) in black_box([(131, 135), (5, 2)]) {
        let (mut a, mut b) = (vec![vec![1.0; 135]; n], vec![vec![2.0; 135]; n]);
        b[3].truncate(short);
        let panicked = catch_unwind(AssertUnwindSafe(|| kernel_vectors(&mut a, &b, 135))).is_err();
        println!("{panicked} {}", a.iter().flatten().sum::<f64>());
    }
}
