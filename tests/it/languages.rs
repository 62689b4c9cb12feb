//! Fortran and Rust through their own build tools, and as input.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use itertools::Itertools;

use crate::support::{Done, Run, Scratch, llvm_tool, lxform};

const INTERCHANGED: &str = "Loop interchanged with enclosing loop.";

const GRID_F90: &str = "module grid
  implicit none
  real(8) :: a(SIZE, SIZE)
contains
  subroutine sweep()
    integer :: i, j
    do i = 1, SIZE
      do j = 1, SIZE
        a(i, j) = a(i, j) + i - 2*j
      end do
    end do
  end subroutine
end module
";
/// In fixed form. It prints 5.
const MAIN_F: &str = "      PROGRAM MAIN
      USE GRID
C     A COMMENT
      CALL SWEEP()
      PRINT '(I0)',
     &  INT(A(7, 1))
      END
";

const GRID_RS: &str = "#[inline(never)]
pub fn sweep(a: &mut [[f64; 256]; 256]) {
    for j in 0..256 {
        for i in 0..256 {
            a[i][j] += i as f64 - 2.0 * j as f64;
        }
    }
}
";
/// It prints 5.
const MAIN_RS: &str = "fn main() {
    let unused = 1;
    let mut a = Box::new([[0.0; 256]; 256]);
    grid::sweep(&mut a);
    println!(\"{}\", a[7][1]);
}
";

#[test]
fn cmake_launches_flang_with_it() {
    let scratch = Scratch::new();
    scratch.write("grid.F90", GRID_F90);
    scratch.write("main.f", MAIN_F);
    scratch.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)
         project(demo Fortran)
         add_executable(app main.f grid.F90)
         target_compile_definitions(app PRIVATE SIZE=512)
         target_compile_options(app PRIVATE -O3 -Werror -Rpass=loop-interchange)",
    );
    let cmake = || {
        let mut cmake = Command::new("cmake");
        cmake.current_dir(scratch.dir()).env_remove("LXFORM_FLAGS");
        cmake
    };
    let launcher =
        format!("-DCMAKE_Fortran_COMPILER_LAUNCHER={}", lxform().get_program().display());
    cmake().env("FC", llvm_tool("flang").get_program()).args(["-B", "build", &launcher]).run();
    assert!(cmake().args(["--build", "build"]).run().stderr.contains(INTERCHANGED));
    assert_eq!(Command::new(scratch.path("build/app")).run().text(), "5\n");
}

#[test]
fn fortran_with_no_changed_loop_is_flangs() {
    let scratch = Scratch::new();
    scratch.write("a.f90", "subroutine f(n)\ndo i = 1, n\ncall visit(i)\nend do\nend\n");
    let args = ["-O3", "-g", "-frecord-command-line", "-c", "a.f90", "-o", "-"];
    let ours = scratch.lxform().arg("fc").args(args).run();
    let theirs = Command::new("flang-22").current_dir(scratch.dir()).args(args).run();
    assert!(ours.stdout == theirs.stdout && ours.stderr == theirs.stderr, "{}", ours.stderr);
}

/// Which product flang fuses into a sum depends on what it has hoisted, shared and reordered.
#[test]
fn fortran_rounds_as_the_plain_build_does() {
    let terms = [
        "a(i, k) * b(k, j)",
        "x(j) * x(i) + a(i, k)",
        "x(k) * x(j) - a(i, k)",
        "(a(i, k) + x(k)) * b(k, j) + x(i) * x(k)",
        "a(i, k) * b(k, j) * (-1.7d0) + x(k) * a(i, k)",
        "(a(i, k) - b(k, j))**2",
    ];
    let kernel = |(at, term)| {
        format!(
            "subroutine k{at}(n, c, a, b, x)
             real(8) c(n, n), a(n, n), b(n, n), x(n)
             do i = 1, n; do j = 1, n; do k = 1, n
               c(i, j) = {term} + c(i, j)
             end do; end do; end do
             end\n"
        )
    };
    let call =
        |at| format!("c = 0; call k{at}(n, c, a, b, x); print *, iparity(transfer(c, [0_8]))\n");
    let scratch = Scratch::new();
    scratch.write("kernels.f90", terms.iter().enumerate().map(kernel).collect::<String>());
    let start = "integer, parameter :: n = 29
        real(8) c(n, n), a(n, n), b(n, n), x(n)
        call random_init(.true., .true.)
        call random_number(a); call random_number(b); call random_number(x)\n";
    scratch.write("main.f90", format!("{start}{}end\n", (0..terms.len()).map(call).join("")));
    let [plain, wrapped] = ["--function=none", "--force"].map(|option| {
        let mut flang = scratch.lxform();
        flang.env("LXFORM_FLAGS", format!("--auto {option}"));
        flang.args(["fc", "-O3", "-march=native", "kernels.f90", "main.f90"]).run();
        let program = scratch.path("a.out");
        (Command::new(&program).run().text(), fs::read(program).unwrap())
    });
    assert_eq!(plain.0, wrapped.0);
    assert!(plain.1 != wrapped.1, "no loop was changed");
}

/// Builds and runs a program with the compiler alone and through the wrapper, which must print the same.
/// Returns the wrapper's remarks.
fn remarks_on_same_results(compiler: &str, name: &str, source: &str, flags: &[&str]) -> String {
    let (scratch, mut wrapper) = (Scratch::new(), lxform());
    scratch.write(name, source);
    wrapper.arg(compiler).env_remove("LXFORM_FLAGS");
    let [plain, wrapped] = [Command::new(compiler), wrapper].map(|mut command| {
        let built =
            command.current_dir(scratch.dir()).args(flags).args([name, "-o", "a.out"]).run();
        (Command::new(scratch.path("a.out")).run().text(), built.stderr)
    });
    assert_eq!(plain.0, wrapped.0, "{flags:?}");
    wrapped.1
}

/// At `-O2` the product that both branches share is computed before them, and so is not fused. At `-O3`
/// each branch gets a loop of its own.
#[test]
fn fortran_rounds_as_the_plain_build_of_its_level_does() {
    let source = "subroutine update(n, alpha, beta, c, a)
          real(8) alpha, beta, c(n, n), a(n, n), total
          do j = 1, n; do i = 1, n
            total = 0
            do k = 1, n; total = total + a(k, i) * a(k, j); end do
            if (beta == 0) then; c(i, j) = alpha * total
            else; c(i, j) = alpha * total + beta * c(i, j); end if
          end do; end do
        end
        real(8) c(50, 50), a(50, 50), x(2)
        integer, volatile :: n = 50
        call random_init(.true., .true.)
        call random_number(a); call random_number(c); call random_number(x)
        !dir$ noinline
        call update((n), x(1), x(2), c, a); print *, iparity(transfer(c, [0_8]))
        end";
    for level in ["-O2", "-O3"] {
        let flags = [level, "-march=native", "-Rpass-analysis=lxform"];
        assert!(remarks_on_same_results("flang-22", "a.f90", source, &flags).contains("Schedule"));
    }
}

#[test]
fn an_elimination_in_array_syntax_is_blocked() {
    let source = "subroutine eliminate(n, a)
          real(8) a(n, n)
          do k = 1, n - 1
            a(k + 1:n, k) = a(k + 1:n, k) / a(k, k)
            do j = k + 1, n; a(k + 1:n, j) = a(k + 1:n, j) - a(k + 1:n, k) * a(k, j); end do
          end do
        end
        real(8) a(301, 301)
        call random_init(.true., .true.); call random_number(a)
        !dir$ noinline
        call eliminate(301, a); print *, iparity(transfer(a, [0_8]))
        end";
    let flags = ["-O2", "-march=native", "-Rpass-analysis=lxform"];
    let remarks = remarks_on_same_results("flang-22", "a.f90", source, &flags);
    assert!(remarks.contains("split L1t S4 last"), "{remarks}");
}

#[test]
fn iterators_bound_a_row_in_cpp20() {
    let source = r#"#include <cstdio>
        #include <vector>
        using Rows = std::vector<std::vector<double>>;
        [[gnu::noinline]] void norms(double *__restrict y, const Rows &a) {
          for (size_t i = 0; i < a.size(); i++) {
            double sum = 0; auto &row = a[i];
            for (auto cell = row.begin(); cell != row.end(); ++cell) sum += *cell * *cell;
            y[i] = sum;
          }
        }
        int main() {
          Rows a(203, std::vector<double>(301)); double y[203], next = 0;
          for (auto &row : a) for (double &cell : row) cell = 1 / ++next;
          norms(y, a);
          for (double sum : y) std::printf("%a\n", sum);
        }"#;
    let flags = ["-O2", "-std=c++20", "-Rpass-analysis=lxform"];
    let remarks = remarks_on_same_results("clang++-22", "a.cpp", source, &flags);
    assert!(remarks.contains("a.cpp:5:11: remark: Schedule"), "{remarks}");
}

#[test]
fn a_temporary_of_two_dimensions_hides_no_loop() {
    let source = "subroutine distances(n, m, r, a, b)
          real(8) r(n), a(n, m, m), b(m, m)
          do i = 1, n; r(i) = maxval(abs(a(i, :, :) - transpose(b))); end do
        end
        real(8) r(90), a(90, 9, 9), b(9, 9)
        call random_init(.true., .true.); call random_number(a); call random_number(b)
        do m = 0, 9, 3
          !dir$ noinline
          call distances(90, m, r, a, b); print *, r
        end do
        end";
    let remarks =
        remarks_on_same_results("flang-22", "a.f90", source, &["-O2", "-Rpass-analysis=lxform"]);
    assert!(remarks.contains("a.f90:3:11: remark: Schedule"), "{remarks}");
}

/// `zip` is in another unit, so lxform sees the loops over chunks only after LLVM has rotated them.
#[test]
fn chunks_are_counted_after_thin_lto() {
    let source = r#"#[inline(never)]
        fn distances(d: &mut [f32], p: &[f32], n: usize, size: usize) {
            for (i, a) in p.chunks_exact(size).enumerate() {
                for (j, b) in p.chunks_exact(size).enumerate() {
                    d[i * n + j] = a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum();
                }
            }
        }
        fn main() {
            for (cells, size) in std::hint::black_box([(0, 3), (2, 3), (3, 3), (5, 1), (4000, 40), (4039, 40)]) {
                let p: Vec<_> = (0..cells).map(|at| 1.0 / (at + 1) as f32).collect();
                let mut d = vec![0.0; 101 * 101];
                distances(&mut d, &p, 101, size);
                println!("{d:?}");
            }
        }"#;
    let flags = ["-O", "--edition=2021", "-Ccodegen-units=16"];
    remarks_on_same_results("rustc", "a.rs", source, &flags);
    let scratch = Scratch::new();
    scratch.write("a.rs", source);
    scratch.lxform().arg("rustc").args(flags).arg("a.rs").run();
    let symbols = llvm_tool("llvm-nm").arg(scratch.path("a")).run().text();
    assert!(symbols.lines().any(|name| name.contains("distances") && name.ends_with(".lxform")));
}

fn cargo_project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = \"grid\"\nedition = \"2021\"\n[workspace]\n");
    scratch.write("src/lib.rs", GRID_RS);
    scratch.write("src/main.rs", MAIN_RS);
    scratch
}

/// `cargo build --release`, through the wrapper with these flags if there are any.
fn build(scratch: &Scratch, flags: Option<&str>) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(scratch.dir()).args(["build", "--release", "--offline", "--color=never"]);
    cargo.env("CARGO_TARGET_DIR", "target").env_remove("RUSTC_WRAPPER").env_remove("RUSTFLAGS");
    cargo.env_remove("CARGO");
    if let Some(flags) = flags {
        cargo.env("RUSTC_WRAPPER", lxform().get_program()).env("LXFORM_FLAGS", flags);
    }
    cargo
}

/// Whether rustc has the LLVM that lxform serves. If not, the wrapper must say so.
fn is_served(build: &Done) -> bool {
    let served = Command::new("rustc").arg("-vV").run().text().contains("LLVM version: 22.");
    assert_eq!(build.stderr.contains("without lxform"), !served, "{}", build.stderr);
    served
}

#[test]
fn cargo_rebuilds_when_the_wrapper_or_its_options_change() {
    let scratch = cargo_project();
    let program = || fs::read(scratch.path("target/release/grid")).unwrap();
    let compiles = |done: &Done| done.stderr.contains("Compiling grid");
    build(&scratch, None).run();
    let plain = program();

    let wrapped = build(&scratch, Some("--auto")).run();
    assert!(compiles(&wrapped) && wrapped.stderr.contains("unused variable"), "{}", wrapped.stderr);
    assert_eq!(Command::new(scratch.path("target/release/grid")).run().text(), "5\n");
    if !is_served(&wrapped) {
        return;
    }
    assert!(program() != plain);
    assert!(!compiles(&build(&scratch, Some("--auto")).run()));

    assert!(compiles(&build(&scratch, Some("--auto --function=nothing")).run()));
    assert!(program() == plain);
}

#[test]
fn a_rustc_with_another_llvm_compiles_plainly_after_one_warning() {
    let scratch = cargo_project();
    let script = "#!/bin/sh
        [ \"$1\" = -vV ] || exec rustc \"$@\"
        rustc -vV | sed 's/^LLVM version: .*/LLVM version: 99.1.0/'";
    let rustc = scratch.write("other/rustc", script);
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    let done = build(&scratch, Some("--auto")).env("RUSTC", rustc).run();
    assert_eq!(done.stderr.matches("it has LLVM 99").count(), 1, "{}", done.stderr);
    assert_eq!(Command::new(scratch.path("target/release/grid")).run().text(), "5\n");
}

#[test]
fn explanations_use_the_sources_names_lines_and_order() {
    let scratch = Scratch::new();
    scratch.write(
        "shift.f90",
        "subroutine shift(a)
         real :: a(:, :)
         do i = 2, size(a, 1)
           do j = 1, size(a, 2)
             a(i, j) = a(i - 1, j)
           end do
         end do
         end",
    );
    scratch.write("grid.rs", GRID_RS);
    for (source, expected) in [
        ("shift.f90", ["a(i, j) = a(i - 1, j)", "shift.f90:3"]),
        ("grid.rs", ["a[i][j]", "grid.rs:3"]),
    ] {
        let text = scratch.lxform().args(["explain", source]).run().text();
        assert!(expected.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn both_are_accepted_as_input_and_leave_no_files() {
    let scratch = Scratch::new();
    scratch.write("grid.F90", GRID_F90.replacen("  real", "  include 'size.inc'\n  real", 1));
    scratch.write("size.inc", "integer, parameter :: size = 512\n");
    scratch.write("my-lib.rs", "pub mod grid;");
    scratch.write("grid.rs", GRID_RS);
    for (source, part) in [("grid.F90", "size.inc"), ("my-lib.rs", "grid.rs")] {
        let done = scratch.lxform().args([source, "--interchange", "-pass-remarks=."]).run();
        assert!(done.stderr.contains(INTERCHANGED), "{source}: {}", done.stderr);
        let refused = scratch.lxform().args([source, "-o", part]).attempt();
        assert!(refused.stderr.contains("would overwrite the input"), "{}", refused.stderr);
    }
    assert_eq!(fs::read_dir(scratch.dir()).unwrap().count(), 4);
}
