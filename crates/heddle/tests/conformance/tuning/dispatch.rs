//! Which result a launch takes, and what is kept between runs.

use std::fs;
use std::path::Path;

use heddle::ErrorKind;
use heddle::prelude::*;
use heddle::tuning::{Measurement, Mode, Origin, Trial, Tuner, last_choice};
use heddle_tune::{Config, Database};

use super::{SLOW, chosen, dawdle, incremented, on_each_chip, searching};

fn stored(path: &Path) -> Tuner {
    Tuner::new(Mode::Stored).database(path)
}

fn trial(rounds: usize, seconds: f64) -> Trial {
    Trial::new(Config::from_iter([("rounds", rounds as i64)]), Measurement::new(seconds))
}

#[test]
fn the_exact_result_comes_before_the_nearest_and_that_before_the_default() {
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("tuning.db");
        assert_eq!(stored(path).scope(|| incremented(device, 1024))?, (Origin::Default, SLOW));
        assert!(!path.exists());
        searching().database(path).scope(|| incremented(device, 1024))?;
        let database = Database::open(path).unwrap();
        let key = database.keys(None).unwrap().remove(0);
        database.set_ranking(&key.sizes([128]), &[trial(SLOW, 1.0)]).unwrap();

        let choices = stored(path)
            .scope(|| [1000, 500, 100, 30].map(|len| incremented(device, len).unwrap()));
        use Origin::{Exact, Nearest};
        assert_eq!(choices, [(Exact, 0), (Nearest, 0), (Exact, SLOW), (Nearest, SLOW)]);
        let off = Tuner::new(Mode::Off).database(path);
        assert_eq!(off.scope(|| incremented(device, 1024))?, (Origin::Default, SLOW));
        searching().database(path).scope(|| incremented(device, 1024))?;
        assert_eq!(last_choice().unwrap().trials(), [], "it was searched again");
        Ok(())
    });
}

#[test]
fn a_stale_result_is_ignored_and_a_slow_winner_is_replaced() {
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("tuning.db");
        searching().database(path).scope(|| incremented(device, 256))?;
        let database = Database::open(path).unwrap();
        let key = database.keys(None).unwrap().remove(0);
        database.remove(&key).unwrap();
        for stale in
            [key.clone().version("0"), key.clone().device("old"), key.clone().driver("old")]
        {
            database.set_ranking(&stale, &[trial(0, 1.0)]).unwrap();
        }
        assert_eq!(stored(path).scope(|| incremented(device, 256))?, (Origin::Default, SLOW));

        let once_true = [trial(SLOW, 1e-9), trial(0, 1.0)];
        once_true.iter().for_each(|trial| database.record(&key, trial).unwrap());
        database.set_ranking(&key, &once_true).unwrap();
        Tuner::new(Mode::Thorough).database(path).scope(|| incremented(device, 256))?;
        assert_eq!(stored(path).scope(|| incremented(device, 256))?, (Origin::Exact, 0));
        // The two earlier trials were taken up, and only the finals were added.
        assert_eq!(database.trials(&key).unwrap().len(), 4);
        Ok(())
    });
}

#[test]
fn a_result_serves_only_its_own_tolerance() {
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("tuning.db");
        searching().tolerance(0.5).database(path).scope(|| incremented(device, 256))?;
        let taken = |tuner: Tuner| tuner.scope(|| incremented(device, 256));
        assert_eq!(taken(stored(path))?, (Origin::Default, SLOW));
        assert_eq!(taken(stored(path).tolerance(0.5))?, (Origin::Exact, 0));
        Ok(())
    });
}

#[test]
fn what_was_wrong_at_one_size_does_not_serve_as_the_nearest() {
    /// It lacks the condition that `each` divides the length.
    #[kernel]
    #[tune(each = [1, 2])]
    fn ones(y: &mut [u32]) {
        if thread::index() < y.len() / each * each {
            y[thread::index()] = 1 + dawdle(if each == 1 { SLOW } else { 0 });
        }
    }
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("tuning.db");
        let each = |len| {
            let mut y = device.zeros(len).unwrap();
            ones::launch(device, Grid::threads(len), &mut y).unwrap();
            assert_eq!(y.to_vec().unwrap(), vec![1; len]);
            chosen("each")
        };
        let searched = searching().database(path).scope(|| [256, 31].map(each));
        assert_eq!(searched, [(Origin::Exact, 2), (Origin::Exact, 1)]);
        assert_eq!(stored(path).scope(|| each(513)), (Origin::Nearest, 1));
        Ok(())
    });
}

#[test]
fn a_change_to_a_function_that_only_one_value_calls_is_a_new_version() {
    macro_rules! launch_of {
        ($constant:literal) => {{
            #[device]
            fn added() -> u32 {
                $constant
            }
            #[kernel]
            #[tune(calls = [false, true])]
            fn twin(x: &mut [u32]) {
                x[0] = if calls { added() } else { 1 };
            }
            |on: &Device| twin::launch(on, Grid::threads(1), &mut on.zeros(1)?)
        }};
    }
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("tuning.db");
        searching().database(path).scope(|| launch_of!(1)(device))?;
        stored(path).scope(|| launch_of!(1)(device))?;
        assert_eq!(last_choice().unwrap().origin(), Origin::Exact);
        stored(path).scope(|| launch_of!(2)(device))?;
        assert_eq!(last_choice().unwrap().origin(), Origin::Default);
        Ok(())
    });
}

#[kernel]
#[tune(width = [8, 1, 2, 128], where x.len() % width == 0, where width <= most)]
fn chunked(x: &mut [u32], most: usize) {
    let rounds = if width == 128 {
        0
    } else if width == 2 {
        SLOW
    } else {
        20 * SLOW
    };
    let chunk = thread::index();
    assert!(width <= most);
    if chunk < x.len() / width {
        let extra = 1 + dawdle(rounds);
        for item in &mut x[chunk * width..][..width] {
            *item += extra;
        }
    }
}

fn chunk_width(device: &Device, len: usize, most: usize) -> heddle::Result<(Origin, usize)> {
    let mut x = device.filled(len, 1)?;
    chunked::launch(device, Grid::threads(len), &mut x, most)?;
    assert_eq!(x.to_vec()?, vec![2; len]);
    Ok(chosen("width"))
}

#[test]
fn the_runner_up_serves_a_length_that_the_winner_cannot() {
    on_each_chip(|device| {
        let widths = searching()
            .scope(|| [128, 126, 127].map(|len| chunk_width(device, len, 128).unwrap().1));
        assert_eq!(widths, [128, 2, 1]);
        Ok(())
    });
}

#[test]
fn the_default_is_the_first_that_is_allowed_and_the_checker_never_searches() -> heddle::Result<()> {
    let device = &Device::open("check")?;
    searching().scope(|| {
        let mut x = device.filled(0, 1)?;
        chunked::launch(device, Grid::threads(1), &mut x, 8)?;
        assert_eq!(chosen("width"), (Origin::Default, 8));
        chunked::launch(device, Grid::threads(1), &mut x, 7)?;
        assert_eq!(chosen("width"), (Origin::Default, 1));
        let error =
            chunked::pin().width(9).launch(device, Grid::threads(1), &mut x, 8).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("`chunked` meet its `where`"), "{error}");
        Ok(())
    })
}

#[test]
fn a_damaged_database_is_left_alone_and_tuning_goes_on() {
    on_each_chip(|device| {
        let folder = tempfile::tempdir().unwrap();
        let (path, text) = (&folder.path().join("tuning.db"), "no database ".repeat(500));
        fs::write(path, &text).unwrap();
        assert_eq!(
            searching().database(path).scope(|| incremented(device, 256))?,
            (Origin::Exact, 0)
        );
        assert_eq!(stored(path).scope(|| incremented(device, 256))?, (Origin::Default, SLOW));
        assert_eq!(fs::read_to_string(path).unwrap(), text);
        Ok(())
    });
}
