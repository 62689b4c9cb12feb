//! `lxform explain --working`, against enumeration.

use std::cmp::Ordering;
use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::support::{Run, Scratch};

fn explain(source: &str, flags: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("x.c", source);
    scratch.lxform().args(["explain", "x.c", "--working"]).args(flags).run().text()
}

fn workings(source: &str, flags: &[&str]) -> Vec<Value> {
    let whole: Value =
        serde_json::from_str(&explain(source, &[&["--format=json"], flags].concat())).unwrap();
    list(&whole["functions"]).map(|function| function["regions"][0]["working"].clone()).collect()
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().unwrap().iter()
}

/// A sum of multiples, or one that is divided by `floord` or `ceild`.
fn evaluate(text: &Value, names: &HashMap<&str, i64>) -> i64 {
    let sum = |text: &str| -> i64 {
        let factor = |word: &str| word.parse().unwrap_or_else(|_| names[word]);
        let terms = text.replace("- ", "+ -").replace('-', "-1*");
        terms.split("+ ").map(|term| term.trim().split('*').map(factor).product::<i64>()).sum()
    };
    let text = text.as_str().unwrap();
    let Some((how, rest)) = text.split_once('(') else { return sum(text) };
    let (top, bottom) = rest.trim_end_matches(')').split_once(", ").unwrap();
    let sign = if how == "ceild" { -1 } else { 1 };
    sign * (sign * sum(top)).div_euclid(sum(bottom))
}

#[test]
fn the_tests_of_subscripts_are_those_of_an_enumeration() {
    type Subscripts = fn(i64, i64) -> [i64; 2];
    type Reference = (&'static str, Subscripts);
    type Case<'a> = ((&'a Reference, &'a Reference), bool);
    let references: [Reference; 7] = [
        ("[i][j]", |i, j| [i, j]),
        ("[i + 1][j + 2]", |i, j| [i + 1, j + 2]),
        ("[2 * i][3 * j]", |i, j| [2 * i, 3 * j]),
        ("[2 * i + 1][j]", |i, j| [2 * i + 1, j]),
        ("[j][i]", |i, j| [j, i]),
        ("[i + j][i + j + 1]", |i, j| [i + j, i + j + 1]),
        ("[12 - i][i]", |i, _| [12 - i, i]),
    ];
    // The loop over j runs downwards, and in every other function over a triangle.
    let cases =
        references.iter().tuple_combinations().zip([false, true].into_iter().cycle()).collect_vec();
    let function = |(at, &((write, read), is_triangle)): (usize, &Case)| {
        let (top, write, read) = (if is_triangle { "i" } else { "5" }, write.0, read.0);
        format!(
            "void f{at}(void) {{ for (int i = 0; i < 6; i++) for (int j = {top}; j >= 0; j--) A{write} = A{read} / 2; }}\n"
        )
    };
    let source = "float A[40][40];\n".to_owned() + &cases.iter().enumerate().map(function).join("");
    let (mut by_gcd, mut by_banerjee, mut too_weak) = (0, 0, 0);
    for (working, ((write, read), is_triangle)) in
        workings(&source, &["--interchange"]).iter().zip_eq(cases)
    {
        let pair = &working["pairs"][1];
        let pairs = iproduct!(0..6, 0..6, 0..6, 0..6).collect_vec();
        let meet = |&&(i, j, i2, j2): &&_| {
            (!is_triangle || j <= i && j2 <= i2) && write.1(i, j) == read.1(i2, j2)
        };
        if list(&pair["equations"]).any(|equation| equation["gcd"]["divides"] == false) {
            assert_eq!(pairs.iter().find(meet), None, "{pair}");
            by_gcd += 1;
        }
        for row in list(&pair["refinements"]) {
            let allows = |depth: usize, order: Ordering| {
                ["*", ["<", "=", ">"][(order as i8 + 1) as usize]]
                    .contains(&row["direction"][depth].as_str().unwrap())
            };
            let directed =
                pairs.iter().filter(|(i, j, i2, j2)| allows(0, i.cmp(i2)) && allows(1, j2.cmp(j)));
            assert_eq!(row["exact"], directed.clone().any(|point| meet(&point)), "{pair}");
            let mut possible = true;
            for (equation, bounds) in list(&pair["equations"]).zip_eq(list(&row["bounds"])) {
                let value = |&(i, j, i2, j2)| {
                    evaluate(
                        &equation["gcd"]["terms"],
                        &[("i", i), ("j", j), ("i'", i2), ("j'", j2)].into(),
                    )
                };
                let (least, greatest) = directed.clone().map(value).minmax().into_option().unwrap();
                assert_eq!(*bounds, serde_json::json!([least, greatest]), "{pair}");
                possible &=
                    (least..=greatest).contains(&equation["gcd"]["constant"].as_i64().unwrap());
            }
            assert_eq!(row["banerjee"], possible, "{pair}");
            assert!(possible || row["exact"] == false, "{pair}");
            by_banerjee += usize::from(!possible);
            too_weak += usize::from(possible && row["exact"] == false);
        }
        let signs = || {
            list(&working["permutations"])
                .flat_map(|order| list(&order["rows"]).map(move |row| (order, row)))
        };
        assert!(
            signs().all(|(order, row)| row["sign"] != "negative" || order["legal"] == false),
            "{working}"
        );
        let is_settled = signs().all(|(_, row)| row["sign"] == "positive" || row["sign"] == "zero");
        assert!(!is_settled || signs().all(|(order, _)| order["legal"] == true), "{working}");
    }
    assert!(by_gcd > 0 && by_banerjee > 0 && too_weak > 0);
}

#[test]
fn the_derived_loops_visit_the_domain_once() {
    fn visit<'a>(
        nest: &'a Value,
        depth: usize,
        names: &mut HashMap<&'a str, i64>,
        seen: &mut Vec<Vec<i64>>,
    ) {
        let Some(level) = nest["levels"].get(depth) else {
            return seen
                .push(list(&nest["inverse"]).map(|pair| evaluate(&pair[1], names)).collect());
        };
        let [lower, upper] = ["lower", "upper"]
            .map(|side| list(&level[side]).map(|bound| evaluate(bound, names)).collect_vec());
        for value in *lower.iter().max().unwrap()..=*upper.iter().min().unwrap() {
            names.insert(level["counter"].as_str().unwrap(), value);
            visit(nest, depth + 1, names, seen);
        }
    }
    let source = "float A[40][40][40]; void f(int n) { for (int i = 1; i < n; i++) for (int j = i; j <= 9; j++)
        for (int k = 0; 2 * k <= i + j; k++) A[i][j][k] += 1; }";
    let domain = iproduct!(1..7, 0..=9, 0..20).filter(|(i, j, k)| j >= i && 2 * k <= i + j);
    let domain = domain.map(|(i, j, k)| vec![i, j, k]).collect_vec();
    for schedule in [
        "interchange k j i",
        "skew j i=2; reverse k; interchange j k i",
        "skew k j=1; tile i=2 j=3 k=4; vectorize k=4",
    ] {
        let (working, mut seen) = (&workings(source, &["--schedule", schedule])[0], Vec::new());
        visit(&working["eliminations"][0], 0, &mut [("n", 7)].into(), &mut seen);
        assert_ne!(seen, domain, "{schedule}");
        assert_eq!(seen.into_iter().sorted().collect_vec(), domain, "{schedule}");
    }
}

#[test]
fn the_text_shows_each_step() {
    let source = "float A[9][9], B[9][9]; void f(void) { for (int i = 1; i < 8; i++) for (int j = 0; j <= i; j++) {
        A[i][j] = A[i - 1][j + 1] + 1; B[i][j] = A[j][i + 1]; } }";
    let text = explain(source, &["--schedule", "skew j i=1; interchange j i"]);
    let is_working = |part: &&str| {
        ["Test of", "Components of", "Permuted", "Bounds"]
            .iter()
            .any(|title| part.starts_with(title))
    };
    insta::assert_snapshot!(text.split("\n\n").filter(is_working).join("\n\n"));
}
