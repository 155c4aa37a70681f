//! Expressions, and what is wrong with a file. Nothing runs.

use crate::Machine;

const PLAIN: &str = r#"source = "k.c"
kernel = "k"
conditions = ["A >= 1"]
arguments = [
    { name = "y", type = "f32", length = 4, output = true },
    { name = "n", type = "u8", value = 4 },
]
[parameters]
A = [1, 2, 3]
"#;

fn with_values(expression: &str) -> Machine {
    Machine::holding(&[(
        "k.toml",
        &format!("{PLAIN}B = '''{expression}'''\n").replace("1, 2, 3", "1"),
    )])
}

#[test]
fn expressions_mean_what_they_do_in_python() {
    for (expression, values) in [
        (
            "-7 // 2, -7 % 2, 7 % -2, 7 / 2, -7.5 // 2, -7.5 % 2, 1 // 0.1",
            "-4 1 -1 3.5 -4.0 0.5 9.0",
        ),
        ("-2**2, 2**3**2, 2**-1, 1 + 2 * 3 << 1, 6 & 3 | 8 ^ 1, ~5", "-4 512 0.5 14 11 -6"),
        ("[1 < 2 < 3, 3 > 2 > 2]", "true false"),
        ("[not 1 == 2 and 5, 0 or 'x', 0 and 1 / 0, 1 > 2 > 1 / 0]", "5 x 0 false"),
        ("2 in (1, 2.0), 'b' not in ['a', 'b'], True + True", "true false 2"),
        ("[1, 2] + list(range(32, 96+1, 32)) + list(range(9, 0, -4))", "1 2 32 64 96 9 5"),
        ("[i * j for i in range(1, 4) if i != 2 for j in [10, 10 + i]]", "10 11 30 39"),
        ("[[i for i in range(i)][-1] for i in (3, 5)]", "2 4"),
        ("min(3, 2), max([4, 9]), sum(i for i in range(5)), len([0] * 7)", "2 9 10 7"),
        ("math.ceil(7 / 2), round(2.5), int(-1.9), 1e-3, 0x10, 1_000", "4 2 -1 0.001 16 1000"),
        ("1 if 0 else 2 if [] else 3", "3"),
    ] {
        let listed = with_values(expression).run("tune k.toml --list", 0, &[]);
        assert_eq!(listed.replace("A=1, B=", "").replace('\n', " ").trim(), values, "{expression}");
    }
}

#[test]
fn expressions_only_compute_and_only_within_limits() {
    for (expression, cause) in [
        ("__import__('os')", "there is no function `__import__`"),
        ("[1, 2", "expected `]`, but found the end"),
        ("1 && 2", "write `and` and `or`"),
        ("[1 // 0]", "division by zero"),
        ("9**9**9", "outgrows 64 bits"),
        ("range(10**12)", "more than 1000000 steps"),
        ("[0 for i in range(9999) for j in range(9999) if 0]", "more than 1000000 steps"),
        (&"(".repeat(9999), "nested more than 32 deep"),
        (&"-".repeat(9999), "nested more than 32 deep"),
        ("[]", "`B` has 0 values"),
        ("['1 /* ']", "a comment"),
        ("['1\n#include <x>']", "a line break"),
    ] {
        with_values(expression).run("tune k.toml --count", 1, &["k.toml:10: ", cause]);
    }
    with_values(&["1"; 9999].join("+")).run("tune k.toml --list", 0, &["B=9999"]);
}

#[test]
fn a_malformed_file_gets_its_line_and_cause() {
    let machine = Machine::holding(&[("k.c", "")]);
    for (old, new, message) in [
        ("kernel = \"k\"", "kernel = k", "k.toml:2: "),
        ("\"k\"", "\"k(); evil\"", "k.toml:2: \"k(); evil\" is not an identifier"),
        ("conditions", "condition", "k.toml:3: `condition` is not known here"),
        ("A >= 1", "Z >= 1", "k.toml:3: in `Z >= 1`: `Z` is not known here; these are: A"),
        ("A >= 1", "1 % (A - 1)", "k.toml:3: in `1 % (A - 1)` with A=1: division by zero"),
        ("A >= 1", "A > 5", "k.toml:3: no configuration meets"),
        ("f32", "float", "k.toml:5: `type` must be one of"),
        ("length = 4", "length = 'A'", "k.toml:5: the length of the output `y` depends"),
        ("length = 4", "length = '2**50'", "k.toml:5: `y` is over the limit"),
        ("output = true", "value = 0", "k.toml:4: no argument is an output"),
        ("value = 4", "value = 256", "k.toml:6: in `256`: it does not fit u8"),
        ("value = 4", "file = 'k.c'", "k.c has 0 bytes, but `n` has 1"),
        ("k.c", "absent.c", "k.toml:1: cannot read"),
        ("3]\n", "3]\n[default]\nA = 7", "k.toml:11: `A` must be one of its values"),
    ] {
        machine.put("k.toml", PLAIN.replace(old, new));
        machine.run("tune k.toml", 1, &[message]);
    }
    machine.put("k.json", "{\n\"ConfigurationSpace\": {},\n}");
    machine.run("tune k.json", 1, &["k.json:3: key must be a string\n"]);
    machine.run("tune k.c", 1, &["k.c is source"]);
    machine.run("tune k.csv.gz", 1, &["use --replay"]);
    machine.put("k.toml", b"\xff\xfes\0");
    machine.run("tune k.toml", 1, &["k.toml:1: this is not UTF-8"]);
}

#[test]
fn a_space_is_counted_without_being_listed() {
    let wide: String = (0..9).map(|nth| format!("P{nth} = 'range(10)'\n")).collect();
    let guarded = PLAIN.replace("\"A >= 1\"", "'6 % (A - 1) == 0', 'A != 1'") + &wide;
    let machine =
        Machine::holding(&[("k.toml", &format!("\u{feff}{}", guarded.replace('\n', "\r\n")))]);
    assert_eq!(machine.run("tune k.toml --count", 0, &[]), "2000000000\n");
}
