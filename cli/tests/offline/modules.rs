//! WebAssembly text for the tests of users' functions.

/// `body` has the arguments as `$x` and `$y`.
pub fn module(declarations: &str, arity: usize, body: &str) -> String {
    let parameters = ["(param $x f64)", "(param $y f64)"][..arity].concat();
    format!("(module {declarations} (func (export \"value\") {parameters} (result f64) (local $t f64) {body}))")
}

pub fn function_table(name: &str, lipschitz: Option<f64>) -> String {
    let bound = lipschitz.map(|bound| format!("lipschitz = {bound}\n")).unwrap_or_default();
    format!("[[function]]\nname = '{name}'\nmodule = '{name}.wat'\n{bound}")
}

/// A hidden layer of rectified units. Each has two weights, a bias, and its weight in the output.
const UNITS: [[f64; 4]; 4] =
    [[0.4, -0.1, -4.0, 1.0], [0.1, 0.2, -9.0, 0.5], [-0.3, 0.05, 4.0, -0.7], [0.05, -0.15, 3.0, 0.3]];

/// With a true bound: a rectifier adds no slope, so a unit's is at most the length of its weights, and slopes add.
pub fn network() -> (String, f64) {
    let unit = |[a, b, bias, out]: [f64; 4]| {
        format!(
            "(f64.add (f64.mul (local.get $x) (f64.const {a})) (f64.mul (local.get $y) (f64.const {b})))
             (f64.add (f64.const {bias})) (f64.max (f64.const 0)) (f64.mul (f64.const {out})) f64.add "
        )
    };
    let bound = UNITS.iter().map(|[a, b, _, out]| a.hypot(*b) * out.abs()).sum();
    (module("", 2, &format!("(f64.const 0) {}", UNITS.map(unit).concat())), bound)
}

/// The vapour pressure deficit, from temperature and humidity. Its exponential is a Taylor series.
pub fn deficit() -> String {
    let term = |n| format!("(f64.mul (local.get $t)) (f64.div (f64.const {n})) (f64.add (f64.const 1)) ");
    let series: String = (1..=20).rev().map(term).collect();
    let body = format!(
        "(local.set $t
           (f64.div (f64.mul (f64.const 17.27) (local.get $x)) (f64.add (local.get $x) (f64.const 237.3))))
         (f64.const 1) {series} (f64.mul (f64.const 0.6108))
         (f64.mul (f64.sub (f64.const 1) (f64.div (local.get $y) (f64.const 100))))"
    );
    module("", 2, &body)
}
