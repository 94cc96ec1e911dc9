//! What expressions make of one reading.

use isoline_language::{Fields, Reading, RowExpr, SECOND, Usage};

use crate::{file, monitor, over_readings, when};

/// Fills only what binding asked for, as a decoder does. `row` is `name=value`, separated by spaces.
fn reading(fields: &Fields, row: &str) -> Reading {
    let mut reading = Reading::default();
    reading.reset(fields);
    reading.time = 1_700_000_000 * SECOND + SECOND / 2;
    reading.node.push('7');
    for (name, value) in row.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        for (slot, field) in fields.as_slice().iter().enumerate().filter(|(_, field)| field.path.join("/") == name) {
            let number = value.parse().ok().or(value.parse::<bool>().ok().map(f64::from));
            if let Some(number) = number.filter(|_| field.usage.number) {
                reading.set_number(slot, number);
            }
            if field.usage.text || number.is_some_and(|number| number.abs() >= Reading::EXACT_BELOW) {
                reading.set_text(slot, value);
            }
        }
    }
    reading
}

fn argument(expression: &str) -> RowExpr {
    over_readings(&monitor(&when(&format!("sum({expression}) > 0"))).formula.aggregates[0].input).arguments[0].clone()
}

fn number(expression: &str, row: &str) -> Option<f64> {
    let mut fields = Fields::default();
    argument(expression).bind(&mut fields).number(&reading(&fields, row))
}

fn passes(filter: &RowExpr, row: &str) -> bool {
    let mut fields = Fields::default();
    filter.bind(&mut fields).holds(&reading(&fields, row))
}

fn holds(condition: &str, row: &str) -> bool {
    let keys = format!("when = 'count() > 0'\nlast = 1\nwhere = '''{condition} '''");
    passes(&monitor(&file(&keys)).filter.unwrap(), row)
}

fn text(expr: &RowExpr, row: &str) -> Option<String> {
    let mut fields = Fields::default();
    expr.bind_text(&mut fields).text(&reading(&fields, row), &mut String::from("stale")).map(Into::into)
}

#[test]
fn arithmetic_has_the_precedence_of_mathematics() {
    for (expression, value) in [
        ("a + b * 4", 14.0),
        ("(a + b) * 4", 20.0),
        ("a - b - 1", -2.0),
        ("12 / a / b", 2.0),
        ("-a ^ 2", -4.0),
        ("a ^ b ^ 2", 512.0),
        ("a ^ -1 * 4", 2.0),
        ("a - -b", 5.0),
        ("1_000 * .5e-2 + a", 7.0),
        ("(a < b) + (a > b) + true", 2.0),
        ("abs(-a) + sqrt(b * b) + ln(exp(a - 2))", 5.0),
        ("min(a, b) * 10 + max(a, b)", 23.0),
        ("norm([b, a * a])", 5.0),
        ("dot([a, b, 1], 10 - [1, 2, 3])", 49.0),
        ("cosine([a, 0], [b, 4])", 0.6),
        ("entropy([1 / a, 1 / a, a - 2])", 2f64.ln()),
        ("kl([1, a - 2], [1 / a, 0])", 2f64.ln()),
        ("$time", 1_700_000_000.5),
        ("$node + a", 9.0),
    ] {
        assert_eq!(number(expression, "a=2 b=3"), Some(value), "{expression}");
    }
}

#[test]
fn a_dot_reaches_into_a_record_unless_it_is_quoted() {
    assert_eq!(number("a.b * 10 + `a.b` + `x``y`.`in`", "a/b=1 a.b=2 x`y/in=100"), Some(112.0));
    assert_eq!(number("température", "température=4"), Some(4.0));
    assert_eq!(RowExpr::field("a.b"), argument("`a.b`"));
}

#[test]
fn a_value_that_is_not_finite_along_the_way_is_missing() {
    for expression in ["1 / a", "1 / (1 / a)", "ln(a)", "sqrt(a - 1)", "min(exp(1000 + a), 1)", "b ^ 0", "max(a, b)"] {
        assert_eq!(number(expression, "a=0 b=text"), None, "{expression}");
    }
}

#[test]
fn an_argument_needs_every_field_but_a_filter_does_not() {
    for other in ["b > 0", "b == 'x'", "matches(b, 'x')", "b in [1]", "a == b", "b", "not (b + 1 > 0 and a > 0)"] {
        let condition = format!("a > 0 or {other}");
        assert!(holds(&condition, "a=1"), "{condition}");
        assert_eq!(number(&condition, "a=1"), None, "{condition}");
        assert_eq!(number(&condition, "a=1 b=1"), Some(1.0), "{condition}");
    }
}

#[test]
fn filters_follow_three_valued_logic() {
    let (yes, no, unknown) = ("a > 0", "a < 0", "absent > 0");
    let truth = |condition: String| (holds(&condition, "a=1"), holds(&format!("not ({condition})"), "a=1"));
    for (a, b) in [(yes, unknown), (unknown, yes)] {
        assert_eq!(truth(format!("{a} or {b}")), (true, false));
        assert_eq!(truth(format!("{a} and {b}")), (false, false));
    }
    for (a, b) in [(no, unknown), (unknown, no)] {
        assert_eq!(truth(format!("{a} or {b}")), (false, false));
        assert_eq!(truth(format!("{a} and {b}")), (false, true));
    }
    for condition in ["absent != 'x'", "absent != 1", "absent not in [1]", "absent != a", "matches(absent, '.*')"] {
        assert_eq!(truth(condition.into()), (false, false), "{condition}");
    }
}

#[test]
fn the_other_side_decides_between_text_and_numbers() {
    let row = "code=500.0 same=5e2 name=it's twin=it's ok=true bad=false two=2";
    for (condition, expected) in [
        ("code == 500", true),
        ("code == '500'", false),
        ("'500.0' == code", true),
        ("code == same", true),
        ("name == twin", true),
        ("name != code", true),
        ("name == 'it''s' and name == \" it's \"", true),
        ("name == 'IT''S'", false),
        ("code in [404, 500, -1]", true),
        ("code in ['404', '500']", false),
        ("code not in ['404', '500']", true),
        ("two - 3 in [-1]", true),
        ("$node == '7' and $node == 7 and $node in [6, 7]", true),
        (r"matches(code, '5\d\d\.0')", true),
        ("matches(code, '5..')", false),
        ("matches(code, '5|x')", false),
        ("matches(code, '5|500.0')", true),
        ("ok and not bad", true),
        ("ok == true and bad == false", true),
        ("two or not two", false),
        ("not two > 5 and ok", true),
    ] {
        assert_eq!(holds(condition, row), expected, "{condition}");
    }
}

#[test]
fn count_and_vectors_ask_for_their_fields() {
    let filters = |expression: &str| -> Vec<RowExpr> {
        let aggregates = monitor(&when(expression)).formula.aggregates;
        aggregates.iter().map(|aggregate| over_readings(&aggregate.input).filter.clone().unwrap()).collect()
    };
    let seen = |filter: &RowExpr| ["a=1 b=1", "a=0", "a=x", "b=1"].map(|row| passes(filter, row));
    assert_eq!(seen(&filters("count(a) > 0")[0]), [true, true, true, false]);
    assert_eq!(seen(&filters("count(1 / a) > 0")[0]), [true, false, false, false]);
    assert_eq!(seen(&filters("count(1 * (a > 0 or b > 0)) > 0")[0]), [true, false, false, false]);
    let each: Vec<_> = filters("norm(mean([a, b])) > 0").iter().map(seen).collect();
    assert_eq!(each, [[true, false, false, false]; 2]);
}

#[test]
fn text_is_as_written_unless_it_is_computed() {
    assert_eq!(text(&argument("a"), "a=01.50").as_deref(), Some("01.50"));
    assert_eq!(text(&argument("a + 1"), "a=01.50").as_deref(), Some("2.5"));
    assert_eq!(text(&argument("-a"), "a=0").as_deref(), Some("0"));
    assert_eq!(text(&argument("a + 1"), "a=x"), None);
    assert_eq!(text(&RowExpr::node(), "").as_deref(), Some("7"));
}

#[test]
fn a_decoder_is_asked_for_no_more_than_is_used() {
    let mut fields = Fields::default();
    argument("(name == 'x') * value + $node").bind(&mut fields);
    let usages: Vec<_> = fields.as_slice().iter().map(|field| field.usage).collect();
    assert_eq!(usages, [Usage { number: false, text: true }, Usage { number: true, text: false }]);
}

#[test]
fn integers_keep_all_their_digits() {
    let row = "a=9007199254740992 b=9007199254740993 c=-9007199254740993 d=9007199254740992.0";
    let true_of_it = [
        "a != b",
        "a < b",
        "a == d",
        "b - a == 1",
        "b == 9007199254740993",
        "a != 9007199254740993",
        "9007199254740993 > a",
        "c < -9007199254740992",
        "b in [7, 9007199254740993]",
        "a not in [7, 9007199254740993]",
    ];
    for condition in true_of_it {
        assert!(holds(condition, row) && !holds(&format!("not ({condition})"), row), "{condition}");
    }
}

#[test]
fn only_count_has_the_logic_of_where() {
    let value = |aggregate: &str, row: &str| {
        let monitor = monitor(&when(&format!("{aggregate}(a > 1 or b > 1) > 0")));
        let mut fields = Fields::default();
        let argument = over_readings(&monitor.formula.aggregates[0].input).arguments[0].bind(&mut fields);
        argument.number(&reading(&fields, row))
    };
    assert_eq!(["count", "sum", "fraction"].map(|aggregate| value(aggregate, "a=2")), [Some(1.0), None, None]);
    assert_eq!(["a=0", "a=0 b=0"].map(|row| value("count", row)), [None, Some(0.0)]);
}

#[test]
fn na_is_text_but_is_not_counted() {
    let monitor = monitor(&when("count(region) > 0"));
    let has_value = over_readings(&monitor.formula.aggregates[0].input).filter.as_ref().unwrap();
    assert_eq!(["region=NA", "region=n/a", "region=EU"].map(|row| passes(has_value, row)), [false, false, true]);
    assert!(holds("region == 'NA'", "region=NA"));
}
