//! The HTML pages, as headless Chromium shows them.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Scratch, lxform, repo};

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--dump-dom",
];

/// What the body of a JavaScript function returns on a page. `all` selects elements.
fn observe(page: &str, script: &str, flags: &[&str]) -> Value {
    let scratch = Scratch::new();
    let probe = format!(
        "<script>const all = it => [...document.querySelectorAll(it)];
         onload = () => document.body.dataset.seen = encodeURIComponent(JSON.stringify((() => {{ {script} }})()))
           .replace(/%(..)/g, (_, hex) => '%' + parseInt(hex, 16) + '%');</script>"
    );
    let path = scratch.write("page.html", format!("{page}{probe}"));
    let mut chromium = Command::new("chromium");
    // Chromium's sandbox does not start for root.
    chromium
        .args(FLAGS)
        .args(flags)
        .args((path.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    let dom = chromium
        .arg(format!("--user-data-dir={}", scratch.path("profile").display()))
        .arg(path)
        .run()
        .text();
    let seen = dom
        .split_once("data-seen=\"")
        .and_then(|sides| sides.1.split('"').next())
        .expect("the probe ran");
    let parts = seen.split('%').enumerate();
    let bytes = parts
        .flat_map(|(at, part)| if at % 2 == 1 { vec![part.parse().unwrap()] } else { part.into() });
    serde_json::from_slice(&bytes.collect::<Vec<u8>>()).unwrap()
}

fn page(example: &str, flags: &[&str]) -> String {
    lxform()
        .args(["explain", "--format=html"])
        .arg(repo("c-tests/explain").join(example))
        .args(flags)
        .run()
        .text()
}

/// The contrast of text with its background, and whether that is dark.
const THEME: &str = "
    const light = colour => colour.match(/\\d+/g).slice(0, 3)
      .reduce((sum, it, at) => sum + [0.2126, 0.7152, 0.0722][at] * ((it / 255 + 0.055) / 1.055) ** 2.4, 0.05);
    const paper = light(getComputedStyle(document.body).backgroundColor);
    const readable = all('h1, p, td, th, .note').map(it => light(getComputedStyle(it).color) / paper)
      .every(ratio => Math.max(ratio, 1 / ratio) >= 4.5);
    const theme = {readable, dark: paper < 0.5};";

#[test]
fn the_slider_steps_through_both_orders_and_the_witness_is_marked() {
    let script = format!(
        "{THEME} const slider = all('input')[0];
         slider.value = 3; slider.dispatchEvent(new Event('input'));
         const text = it => all(it).map(it => it.textContent);
         return {{theme, running: text('output'), waiting: all('.waiting').length, witness: text('.witness title'),
           broken: all('.broken').length, tiles: new Set(all('.space rect').map(it => it.classList[0])).size,
           notes: text('.note'), graph: text('.graph text')}};"
    );
    let seen =
        observe(&page("diagonal.c", &["--schedule", "tile i=2 j=2", "--no-run"]), &script, &[]);
    let expected = json!({
        "theme": {"readable": true, "dark": false},
        "running": ["3: S1(1, 3)", "3: S1(2, 1)"],
        "waiting": 6,
        "witness": ["S1(1, 3)", "S1(2, 2)", "S1(1, 3)", "S1(2, 2)"],
        "broken": 1,
        "tiles": 2,
        "notes": ["L1 sequential: carries D1", "L2 parallel", "S1"],
        "graph": ["D1", "S1"],
    });
    assert_eq!(seen, expected);
}

#[test]
fn maps_and_chart_show_the_simulated_misses_in_the_dark() {
    let script = format!(
        "{THEME} const area = it => [...it.getAttribute('d').matchAll(/h(\\d+)v/g)].reduce((sum, it) => sum + +it[1], 0);
         return {{theme, misses: all('.map').map(map => [...map.querySelectorAll('path:not(.hit)')].reduce((sum, it) => sum + area(it), 0)),
           chart: all('.chart title').map(it => it.textContent).slice(2, 5)}};"
    );
    let page = page("transpose.c", &["--tile=8", "--force", "--cache=cachelab"]);
    let seen = observe(&page, &script, &["--blink-settings=preferredColorScheme=0"]);
    assert_eq!(seen["theme"], json!({"readable": true, "dark": true}));
    assert_eq!(seen["misses"], json!([156, 1024, 156, 184]));
    assert_eq!(seen["chart"], json!(["8: 340 misses", "16: 1180 misses", "32: 1180 misses"]));
}

#[test]
fn source_stays_text_and_large_nests_stay_small() {
    let (scratch, markup) =
        (Scratch::new(), "</td></script><img src=x> &amp; <script>document.title = 1</script>");
    let source = format!(
        "\u{feff}float a[700][700];\r\nvoid f(void) {{\r\nfor (int i = 1; i < 700; i++) // {markup}\r\n\
         for (int j = 1; j < 700; j++) a[j][i] = a[j - 1][i] + a[j][i - 1];\r\n}}\r\n"
    );
    scratch.write("<b>x.c", source);
    let flags = ["explain", "<b>x.c", "--format=html", "--interchange"];
    let page = scratch.lxform().args(flags).run().text();
    assert!(page.len() < 250_000, "{}", page.len());
    let script =
        "return [document.title, all('img, b, [src], [href]').length, all('script').length,
        all('.source td')[4].textContent, all('.map').length];";
    let line = format!("for (int i = 1; i < 700; i++) // {markup}");
    assert_eq!(observe(&page, script, &[]), json!(["lxform explain <b>x.c", 0, 2, line, 2]));
}

#[test]
fn a_function_that_cannot_run_still_gets_its_page() {
    let scratch = Scratch::new();
    scratch.write("x.c", "void f(int n, int *a) { for (int i = 1; i < n; i++) a[i] += a[i - 1]; }");
    let done = scratch.lxform().args(["explain", "x.c", "--format=html"]).run();
    assert!(
        done.stderr.starts_with("warning:") && done.stderr.contains("--arg n=N"),
        "{}",
        done.stderr
    );
    assert!(done.text().contains("Iteration space") && done.text().contains("Not measured"));
}

#[test]
fn lab_draws_each_function() {
    let scratch = Scratch::new();
    let mut lab = scratch.lxform();
    lab.arg("lab")
        .arg(repo("c-tests/cachelab/trans.c"))
        .args(["-M32", "-N32", "-F1", "--html", "maps.html"])
        .run();
    let page = scratch.read("maps.html");
    assert!(page.contains("<h3>Function 1: "));
    assert!(
        page.contains("A, 32×32: 156 misses") && page.contains("B, 32×32: 184 misses"),
        "{page}"
    );
}

/// `pick` sets the playground's controls by their names, and returns what it then shows.
const PICK: &str = "
    const start = all('select').map(select => select.selectedIndex);
    const pick = choices => {
      all('select').forEach((select, at) => {
        select.selectedIndex = start[at];
        if (select.name in choices) select.value = choices[select.name];
      });
      all('select')[0].dispatchEvent(new Event('change', {bubbles: true}));
      const text = selector => all('.playground ' + selector).map(found => found.textContent);
      return {verdict: text('.verdict')[0], option: text('pre')[0], turns: text('.turn title'), arrows: all('.reversed').length,
        misses: all('.playground tr').slice(1).map(row => [0, 2, 3].map(at => row.cells[at].textContent))};
    };";

#[test]
fn the_playground_agrees_with_the_legality_check_and_the_simulator() {
    let sweep = "int A[24][24], B[24][24]; void f(void) { for (int j = 1; j < 24; j++) for (int i = 0; i < 23; i++)
        A[i][j] += A[i + 1][j - 1] + B[j][i]; }";
    let product = "int A[9][9], B[9][9], C[9][9]; void f(void) { for (int i = 0; i < 9; i++) for (int j = 0; j <= i; j++) {
        C[i][j] = 0; for (int k = 8; k >= 0; k--) C[i][j] = C[i][j] * 3 + A[i][k] * B[k][j]; } }";
    let sums = "float A[9][9], B[9]; void f(void) { for (int j = 0; j < 9; j++) { float s = 0;
        for (int i = 0; i < 9; i++) s += A[i][j]; B[j] = s; } }";
    let trials = [
        (
            sweep,
            json!([{"order": "i j"}, {"order": "i j", "skew i by j": "1"}, {"tile i": "4", "tile j": "4"},
            {"tile i": "8", "tile j": "3", "skew i by j": "2"}, {"tile j": "4"}, {"tile i": "4"}]),
        ),
        (
            product,
            json!([{"order": "k j i"}, {"order": "i k j", "tile j": "4", "tile k": "2"}, {"order": "k i j", "skew k by j": "-1"}]),
        ),
        (sums, json!([{"order": "i j"}])),
    ];
    let (scratch, mut verdicts) = (Scratch::new(), Vec::new());
    for (source, choices) in trials {
        scratch.write("x.c", source);
        let flags = ["x.c", "--cache=256:2:16"];
        let page = scratch
            .lxform()
            .args(["explain", "--format=html", "--interchange"])
            .args(flags)
            .run()
            .text();
        for seen in
            observe(&page, &format!("{PICK} return {choices}.map(pick);"), &[]).as_array().unwrap()
        {
            let option = shlex::split(seen["option"].as_str().unwrap()).unwrap();
            let scoring = ["--score-json=-", "--by=array", "-o/dev/null"];
            let done = scratch.lxform().args(flags).args(&option).args(scoring).attempt();
            let is_legal = !seen["verdict"].as_str().unwrap().starts_with("Illegal");
            assert_eq!(
                done.stderr.contains("illegal schedule"),
                !is_legal,
                "{option:?} {}",
                done.stderr
            );
            verdicts.push(is_legal);
            if is_legal && source != sums {
                let score: Value = serde_json::from_slice(&done.stdout).expect(&done.stderr);
                let total = seen["misses"].as_array().unwrap().last().unwrap();
                assert_eq!(total[1], score["after"][0]["misses"].to_string(), "{option:?}");
            }
        }
    }
    assert_eq!(verdicts, [false, true, false, true, true, true, true, true, true, true]);
}

#[test]
fn the_playground_shows_the_order_and_fits_a_phone() {
    let page = page("diagonal.c", &["--no-run", "--working"]);
    // Headless Chromium has no window as narrow as a phone, but a frame can be.
    let framed = format!(
        "<body><iframe width=360 height=640 srcdoc=\"{}\"></iframe>",
        page.replace('&', "&amp;").replace('"', "&quot;")
    );
    let script = format!(
        "const inner = frames[0].document, all = selector => [...inner.querySelectorAll(selector)]; {PICK}
         const seen = pick({{'tile i': '2', 'tile j': '2'}}), width = inner.documentElement.clientWidth;
         const fits = all('select, button, .corner, .playground table').every(part => part.getBoundingClientRect().right <= width);
         return [seen.turns, seen.arrows, seen.verdict, seen.option, fits && width <= 360 && inner.documentElement.scrollWidth <= width];"
    );
    let expected = json!([
        ["S1(1, 1)", "S1(1, 2)", "S1(2, 1)", "S1(2, 2)", "S1(1, 3)", "S1(2, 3)"],
        1,
        "Illegal: S1(2, 2) would precede S1(1, 3), which breaks a flow dependence on A[1][3]. Accesses that run too early: 1.",
        "--schedule 'diagonal: tile L1=2 L2=2'",
        true
    ]);
    assert_eq!(observe(&framed, &script, &[]), expected);
}
