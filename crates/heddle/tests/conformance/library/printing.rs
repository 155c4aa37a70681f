//! `print!` writes what it writes on the host.

use heddle::prelude::*;

use crate::harness::on_each_device;

macro_rules! prints {
    ($($param:ident: $ty:ty = $value:expr),+; $(($($format:tt)+))+) => {
        #[test]
        fn formats_are_rusts() {
            #[kernel]
            fn formats($($param: $ty),+) {
                $(println!($($format)+);)+
            }

            $(let $param: $ty = $value;)+
            let host = [$(format!($($format)+) + "\n"),+].concat();
            on_each_device(|device| {
                let printed = device.capture_prints(|| formats::launch(device, Grid::threads(1), $($param),+))?;
                assert_eq!(Vec::from_iter(printed.lines()), Vec::from_iter(host.lines()));
                Ok(())
            });
        }
    };
}

prints! {
    n: i32 = -42, big: u64 = u64::MAX, x: f32 = 0.1, flag: bool = true;
    ("no values, {{braces}}, 100% \"quoted\" \\ %d %s ??/ */ größe")
    ("{} {} {} {} {}", n, big, n as i8, n as u16, flag)
    ("{1} {0} {1} {name}", n, flag, name = big / 2)
    ("[{:5}] [{:<5}] [{:^6}] [{:05}] [{:+}] [{:*>7}]", n, n, n, n, -n, flag)
    ("{:x} {:#X} {:#010b} {:o}", n, big, n as u8, n as i16)
    ("{} {:?} {} {:?} {}", x, x * 10.0, x as f64, x * 1e30, x * 1e-36)
    ("{:.3} {:8.1} {:e} {:.2e} {}", x, -x, x, x as f64, f16::from_f32(x))
    ("{} {} {}", x / 0.0, (-x).sqrt(), -x * 0.0)
    ("{:?} {:?} {:?} {} {:?}", (n, flag), [x, 2.0], ([n; 2], (big,)), "text", "text")
}

#[kernel]
fn count_off(limit: usize) {
    let i = thread::index();
    for round in 0..i % 3 {
        if i < limit {
            println!("{i} {round}");
        }
    }
}

#[test]
fn each_thread_prints_whole_lines_in_its_own_order() {
    on_each_device(|device| {
        let printed =
            device.capture_prints(|| count_off::launch(device, Grid::threads(700), 600))?;
        let mut lines: Vec<_> = printed.lines().collect();
        lines.sort_by_key(|line| line.split(' ').next().unwrap().parse::<usize>().unwrap());
        let host = (0..600).flat_map(|i| (0..i % 3).map(move |round| format!("{i} {round}")));
        assert_eq!(lines, Vec::from_iter(host));
        Ok(())
    });
}
