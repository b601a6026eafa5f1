//! The built-in aggregates give one answer, however their events are ordered and grouped.

use fastrand::Rng;
use forebay::Decimal;
use forebay::aggregate::{Aggregate, count, max, mean, min, sum, top_k};

/// The result as JSON, or the error, checked to be the same for many orders and groupings.
fn answer<T: Clone, A: Aggregate<T>>(aggregate: A, events: &[T]) -> String {
    let (mut rng, mut events) = (Rng::with_seed(1), events.to_vec());
    let mut answers: Vec<String> = Vec::new();
    for _ in 0..20 {
        rng.shuffle(&mut events);
        let mut whole = aggregate.empty();
        let outcome = events.chunks(rng.usize(1..5)).try_for_each(|group| {
            let mut part = aggregate.empty();
            group.iter().try_for_each(|event| aggregate.add(&mut part, event))?;
            aggregate.merge(&mut whole, &part)
        });
        answers.push(match outcome.and_then(|()| aggregate.result(&whole)) {
            Ok(result) => serde_json::to_string(&result).unwrap(),
            Err(error) => error.to_string(),
        });
    }
    answers.dedup();
    assert_eq!(answers.len(), 1, "{answers:?}");
    answers.remove(0)
}

fn itself<T: Copy>(value: &T) -> T {
    *value
}

#[test]
fn a_tuple_gives_each_of_its_results() {
    let all = (count(), sum(itself), min(itself), max(itself), mean(itself), top_k(3, itself));
    assert_eq!(answer(all, &[4, -2, 9, 4, 0]), "[5,15,-2,9,3.0,[9,4,4]]");
    assert_eq!(answer((top_k(0, itself), top_k(9, itself)), &[1, 2]), "[[],[2,1]]");
}

#[test]
fn an_integer_sum_fails_only_if_the_total_does_not_fit() {
    assert_eq!(answer(sum(itself), &[i64::MAX, i64::MAX, i64::MIN, i64::MIN, 5]), "3");
    assert!(answer(sum(itself), &[i64::MAX, 2, -1]).contains("overflows i64"));
    assert!(answer(sum(itself), &[u64::MAX, 1]).contains("overflows u64"));
    assert_eq!(answer(mean(itself), &[u8::MAX, u8::MAX]), "255.0");
}

#[test]
fn a_decimal_sum_is_exact_and_fails_only_if_the_total_does_not_fit() {
    const MOST: &str = "79228162514264337593543950335";
    const LEAST: &str = "-79228162514264337593543950335";
    const TINY: &str = "0.0000000000000000000000000001";
    let total = |terms: &[&'static str]| {
        answer(sum(|term: &&str| term.parse::<Decimal>().unwrap()), terms).replace('"', "")
    };
    assert_eq!(total(&["0.10", "0.2", "-1"]), "-0.70");
    assert_eq!(total(&[MOST, MOST, TINY, LEAST, LEAST]), TINY);
    assert_eq!(total(&[LEAST, "0.5", "-0.5"]), LEAST);
    assert!(total(&[MOST, "1"]).contains("overflows Decimal"));
    assert!(total(&["1000", TINY]).contains("overflows Decimal"));
}

#[test]
fn a_float_sum_is_rounded_once() {
    let total = |terms: &[f64]| answer(sum(itself), terms).parse::<f64>().ok();
    assert_eq!(total(&[0.1; 10]), Some(1.0));
    assert_eq!(total(&[1e308, 1e308, 5e-324, -1e308, -1e308]), Some(5e-324));
    assert_eq!(total(&[f64::MAX, f64::MAX]), None);
    assert_eq!(answer(max(itself), &[1.0, f64::MAX]).parse(), Ok(f64::MAX));
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        // The processor rounds one addition correctly, and whole numbers add exactly in 128 bits.
        let first = f64::from_bits(rng.u64(..0x7fd0 << 48));
        let second = first * (rng.f64() - 0.5) * 4f64.powi(-rng.i32(0..30));
        assert_eq!(total(&[first, second]), Some(first + second));
        let whole: Vec<f64> = (0..8).map(|_| (rng.i64(..) >> rng.u8(..64)) as f64).collect();
        assert_eq!(
            total(&whole),
            Some(whole.iter().map(|term| *term as i128).sum::<i128>() as f64)
        );
    }
}

#[test]
fn values_that_compare_equal_are_ranked_the_same_in_any_order() {
    let decimals = ["1.0", "1.00", "1"].map(|text| text.parse::<Decimal>().unwrap());
    assert!(answer((min(itself), max(itself), top_k(2, itself)), &decimals).contains("1.0"));
    assert!(answer((min(itself), max(itself)), &[0.0, -0.0]).contains("-0.0"));
    assert_eq!(answer(top_k(2, itself), &[(5, 'a'), (5, 'c'), (5, 'b')]), r#"[[5,"c"],[5,"b"]]"#);
    assert!(answer(max(itself), &[1.0, f64::NAN]).contains("NaN"));
}
