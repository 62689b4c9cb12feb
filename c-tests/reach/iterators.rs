//! Loops over iterators. Each kernel sweeps an array against the grain.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_zip(sums: &mut [f64], a: &[f64], x: &[f64], m: usize) {
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum = a.chunks_exact(m).zip(x).map(|(row, x)| row[j] * x).sum();
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_chunks(a: &mut [f64], m: usize) {
    for j in 0..m {
        for (i, row) in a.chunks_exact_mut(m).enumerate() {
            row[j] = row[j] * 0.5 + i as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_inclusive(a: &mut [f64], n: usize, m: usize) {
    for j in 1..=m {
        for i in (0..n).rev() {
            a[i * m + j - 1] += j as f64;
        }
    }
}

/// Ranges that end at the type's greatest value.
#[inline(never)]
fn to_the_top(a: &mut [f64; 256], from: u8, last: usize) {
    for j in from..=u8::MAX {
        for i in usize::MAX - 2..=last {
            a[j as usize] += (usize::MAX - i) as f64;
        }
    }
}

fn main() {
    set_hook(Box::new(|_| {}));
    for (n, m) in black_box([(0, 5), (1, 1), (33, 17), (131, 135)]) {
        let mut a: Vec<f64> = (0..n * m + m / 2).map(|at| 1.0 / (at + 1) as f64).collect();
        let (mut sums, x, mut table) = (vec![0.0; m], a[..n].to_vec(), [0.0; 256]);
        kernel_chunks(&mut a, m);
        kernel_inclusive(&mut a, n, m);
        kernel_zip(&mut sums, &a, &x, m);
        to_the_top(&mut table, n as u8, black_box(usize::MAX));
        // One column too many: the stores before the panic, and no others, must happen.
        let mut more = vec![0.0; m + 1];
        let overrun = AssertUnwindSafe(|| kernel_zip(&mut more, &a, &x, m));
        let panicked = n < 100 && catch_unwind(overrun).is_err();
        let cells = a.iter().chain(&sums).chain(&more).chain(&table);
        let hash = cells.fold(0u64, |hash, cell| hash.wrapping_mul(31) ^ cell.to_bits());
        println!("{panicked} {hash:016x}");
    }
}
