use std::collections::HashSet;
use std::time::Duration;

use super::Strategy::{self, Annealing, Exhaustive, Genetic, Model, Random};
use crate::{
    Config, Failure, FailureKind, Measurement, Metric, Outcome, Search, SearchOptions, Space,
    Trial, pareto_front,
};

const STRATEGIES: [Strategy; 5] = [Model, Exhaustive, Random, Annealing, Genetic];

fn grid<'a>(parameters: usize, values: i64) -> Space<'a> {
    (0..parameters).fold(Space::new(), |space, nth| space.parameter(&format!("p{nth}"), 0..values))
}

fn at(values: &[i64]) -> Config {
    values.iter().enumerate().map(|(nth, &value)| (format!("p{nth}"), value)).collect()
}

fn values(config: &Config) -> impl Iterator<Item = i64> {
    config.iter().map(|(_, value)| value.as_int().unwrap())
}

/// Least, at 1, where every value is 3.
fn bowl(config: &Config) -> Outcome {
    Measurement::new(1.0 + values(config).map(|it| (it - 3).pow(2)).sum::<i64>() as f64).into()
}

fn invalid(_: &Config) -> Outcome {
    Failure::new(FailureKind::Invalid, "too large").into()
}

fn budget(trials: usize) -> SearchOptions {
    SearchOptions::new().max_trials(trials)
}

/// Also checks that nothing is asked for twice.
fn in_batches<'a>(
    size: usize,
    space: Space<'a>,
    options: SearchOptions,
    outcome: &dyn Fn(&Config) -> Outcome,
) -> Search<'a> {
    let (mut search, mut asked) = (Search::new(space, options).unwrap(), HashSet::new());
    loop {
        let batch: Vec<_> = (0..size).map_while(|_| search.ask()).collect();
        if batch.is_empty() {
            return search;
        }
        for config in batch.into_iter().rev() {
            assert!(asked.insert(config.clone()), "{config}");
            search.tell(Trial::new(config.clone(), outcome(&config)));
        }
    }
}

fn run(space: Space, options: SearchOptions) -> Search {
    in_batches(1, space, options, &bowl)
}

fn least(search: &Search) -> f64 {
    search.best().unwrap().measurement().unwrap().seconds
}

#[test]
fn every_strategy_covers_a_space_once_and_keeps_to_a_budget() {
    for strategy in STRATEGIES {
        assert_eq!(strategy.to_string().parse::<Strategy>().unwrap(), strategy);
        let count = |space, most, batch| {
            in_batches(batch, space, budget(most).strategy(strategy), &bowl).trials().len()
        };
        let even = || grid(3, 9).constraint(|it| values(it).sum::<i64>() % 2 == 0);
        assert_eq!([count(even(), 999, 1), count(even(), 999, 200)], [365; 2], "{strategy}");
        assert_eq!([count(even(), 21, 4), count(grid(1, 2), 1, 1)], [21, 1]);
        assert_eq!([count(grid(1, 2), 9, 1), count(Space::new(), 9, 1)], [2, 1]);
        assert_eq!(count(grid(2, 2).constraint(|_| false), 9, 1), 0);
        assert_eq!(count(grid(40, 10), 20, 1), 20);
    }
}

#[test]
fn guided_strategies_beat_chance_in_a_billion_combinations() {
    let found = |strategy, batch| {
        let space = grid(9, 10).constraint(|it| it.int("p0") <= it.int("p1"));
        least(&in_batches(batch, space, budget(160).strategy(strategy), &bowl))
    };
    let [model, batched, chance] = [found(Model, 1), found(Model, 8), found(Random, 1)];
    assert!(model <= 3.0 && batched <= 4.0 && chance > 10.0, "{model} {batched} {chance}");
    assert!(found(Annealing, 1) < chance && found(Genetic, 1) < chance);
}

#[test]
fn a_few_valid_points_in_a_billion_are_reached_from_the_first() {
    let space = grid(9, 10).constraint(|it| values(it).skip(1).all(|value| value == 7));
    let options = budget(50).first(at(&[0; 9])).first(at(&[7; 9])).first(at(&[7; 9]));
    let search = run(space, options);
    assert_eq!((search.trials().len(), &search.trials()[0].config), (10, &at(&[7; 9])));
    assert!(search.has_given_up());
}

#[test]
fn an_exhaustive_search_finds_lone_points_or_says_that_it_gave_up() {
    let ends = |parameters| {
        let is_end = |it: &Config| [0, 6].iter().any(|&end| values(it).all(|it| it == end));
        let search = run(grid(parameters, 7).constraint(is_end), budget(9).strategy(Exhaustive));
        (search.trials().len(), search.has_given_up())
    };
    // Over 2²² combinations lie between the first two.
    assert_eq!([ends(8), ends(20)], [(2, false), (0, true)]);
}

#[test]
fn a_space_of_given_configurations_has_no_others() {
    let configs = [at(&[5, 1]), at(&[3, 3]), at(&[1, 5]), at(&[3, 3])];
    let space = || Space::from_configs(&configs).unwrap();
    assert!(space().contains(&configs[0]) && !space().contains(&at(&[1, 1])));
    assert_eq!(run(space(), budget(9)).trials().len(), 3);
    assert_eq!(run(space().constraint(|it| it.int("p0") < Some(4)), budget(9)).trials().len(), 2);
    assert!(Search::new(space().parameter("more", [1]), budget(1)).is_err());
    assert!(Space::from_configs(&[at(&[1]), at(&[1, 2])]).is_err());
}

#[test]
fn shards_share_nothing_and_miss_nothing() {
    // The first is listed, and the second is not.
    for (parameters, valid) in [(2, 49), (6, 49)] {
        let shard = |index, stored: &[Trial]| {
            let space = grid(parameters, 7).constraint(|it| values(it).skip(2).all(|it| it == 0));
            let options = budget(99).shard(index, 3).seed(index as u64).strategy(STRATEGIES[index]);
            let mut search = run(space, options.first(at(&vec![0; parameters])));
            stored.iter().for_each(|trial| search.tell(trial.clone()));
            search.trials().to_vec()
        };
        let all: Vec<_> = (0..3).flat_map(|index| shard(index, &[])).collect();
        let distinct: HashSet<_> = all.iter().map(|trial| &trial.config).collect();
        assert_eq!((all.len(), distinct.len()), (valid, valid));
        assert_eq!(shard(1, &all), shard(1, &[]), "it took up the trials of other shards");
    }
}

#[test]
fn invalid_trials_are_free_avoided_and_bounded() {
    let outcome = |it: &Config| if it.int("p0") > Some(3) { invalid(it) } else { bowl(it) };
    let search = in_batches(1, grid(4, 12), budget(60), &outcome);
    assert_eq!(search.ranking().len(), 60);
    assert!(search.trials().len() < 110, "chance takes 180, and this {}", search.trials().len());
    let hopeless = in_batches(1, grid(9, 10), budget(5).strategy(Random), &invalid);
    assert_eq!((hopeless.trials().len(), hopeless.has_given_up()), (super::MAX_INVALID, true));
}

#[test]
fn time_and_patience_end_a_search() {
    assert!(run(grid(2, 9), SearchOptions::new().max_time(Duration::ZERO)).trials().is_empty());
    let search = run(grid(3, 9), SearchOptions::new().patience(7));
    assert_eq!(search.trials().iter().rev().nth(7), search.best());
}

#[test]
fn a_search_repeats_resumes_and_takes_corrections() {
    let earlier = run(grid(3, 9), budget(20));
    assert_eq!(earlier.trials(), run(grid(3, 9), budget(20)).trials());
    let mut search = Search::new(grid(3, 9), budget(21)).unwrap();
    earlier.trials().iter().for_each(|trial| search.tell(trial.clone()));
    search.tell(Trial::new(at(&[99, 0, 0]), Measurement::new(0.1)));
    let winner = earlier.best().unwrap().config.clone();
    search.tell(Trial::new(winner, Failure::new(FailureKind::Wrong, "on a second look")));
    assert_eq!((search.best(), search.trials().len()), (Some(earlier.ranking()[1]), 20));
    let next = search.ask().unwrap();
    assert!(earlier.trials().iter().all(|trial| trial.config != next) && search.ask().is_none());
}

#[test]
fn odd_figures_break_nothing() {
    let figures = [f64::NAN, 0.0, -2.0, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 1e-300];
    for strategy in STRATEGIES {
        let outcome = |it: &Config| Measurement::new(figures[values(it).sum::<i64>() as usize % 7]);
        let options = budget(60).strategy(strategy);
        let search = in_batches(3, grid(3, 7), options, &|it| outcome(it).into());
        assert_eq!((search.trials().len(), least(&search)), (60, -2.0));
    }
}

#[test]
fn a_prior_helps_and_a_misleading_one_is_overcome() {
    let found = |shift: i64, trials| {
        let shifted = |it: &Config| bowl(&at(&values(it).map(|it| it - shift).collect::<Vec<_>>()));
        let other = in_batches(1, grid(5, 10), budget(80), &shifted);
        let search = run(grid(5, 10), budget(trials).prior(&[]).prior(other.trials()));
        assert_eq!(search.trials()[0].config, other.best().unwrap().config);
        least(&search)
    };
    let (near, far) = (found(1, 20), found(6, 100));
    assert!(near <= 4.0 && far <= 2.0, "{near} {far}");
}

#[test]
fn limits_bind_and_the_front_shows_the_trade() {
    let outcome = |config: &Config| {
        let [speed, waste] = ["p0", "p1"].map(|name| config.int(name).unwrap() as f64);
        Measurement::new(10.0 - speed + waste).joules(1.0 + speed + waste).into()
    };
    let options = SearchOptions::new().objective(Metric::Energy).limit(Metric::Time, 6.0);
    assert_eq!(
        in_batches(1, grid(2, 9), options.clone().max_trials(30), &outcome).best().unwrap().config,
        at(&[4, 0])
    );
    let search = in_batches(1, grid(2, 9), options.limit(Metric::Memory, 1e9), &outcome);
    assert_eq!(search.best(), None, "memory was never measured");
    let front = pareto_front(search.trials(), &[Metric::Energy, Metric::Time]);
    let front: Vec<_> = front.into_iter().map(|trial| trial.config.clone()).collect();
    assert_eq!(front, (0..9).map(|speed| at(&[speed, 0])).collect::<Vec<_>>());
}

#[test]
fn mistakes_are_named() {
    let error = |space, options| Search::new(space, options).unwrap_err().to_string();
    assert!(error(grid(1, 0), budget(1)).contains("`p0` has no values"));
    assert!(error(grid(1, 2).parameter("p0", [1]), budget(1)).contains("given twice"));
    assert!(error(grid(1, i64::MAX), budget(1)).contains("over 1048576 values"));
    assert!(error(grid(1, 2), budget(1).shard(2, 2)).contains("no shard 2 of 2"));
    assert!(error(grid(1, 2), budget(1).limit(Metric::Time, f64::NAN)).contains("not a number"));
}
