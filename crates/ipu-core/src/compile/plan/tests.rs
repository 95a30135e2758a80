//! The planner alone, on copies whose plans can be worked out by hand.

use super::super::testing::{Bench, with_context};
use super::super::uses::find_uses;
use super::*;
use crate::{Program, Tensor, Type};

fn round_of(bench: &Bench, source: &Tensor, destination: &Tensor) -> Result<Round> {
    with_context(&bench.graph, Program::copy(source, destination)?, |context, code| {
        Ok(plan_exchanges(context, &code, &find_uses(context, &code)?)?[0].inbound.clone())
    })
}

/// How many moves there are before the exchange, in it and after it, and how many words arrive.
fn outline(Round { loads, moves }: Round) -> (usize, usize, usize, u64) {
    let words = loads.on_chip.iter().map(|(_, load)| load.words_in).sum();
    (moves.packing.len(), moves.messages.len(), moves.copies.len(), words)
}

#[test]
fn a_transposed_block_is_one_message_and_one_turn() -> Result<()> {
    let bench = Bench::new(1, 2)?;
    let (from, to) = (bench.on_tile(Type::Half, &[100, 60], 0)?, bench.on_tile(Type::Half, &[60, 100], 1)?);
    assert_eq!(outline(round_of(&bench, &from.transpose(), &to)?), (0, 1, 1, 3000));
    Ok(())
}

#[test]
fn halves_that_are_out_of_step_with_the_words_are_sent_with_their_neighbours() -> Result<()> {
    let bench = Bench::new(1, 2)?;
    let (from, to) = (bench.on_tile(Type::Half, &[12], 0)?, bench.on_tile(Type::Half, &[9], 1)?);
    assert_eq!(outline(round_of(&bench, &from.slice(1..10, 0)?, &to)?), (0, 1, 1, 5));
    assert_eq!(outline(round_of(&bench, &from.slice(2..11, 0)?, &to)?), (0, 1, 0, 5));
    Ok(())
}

#[test]
fn a_short_column_is_sent_as_it_lies_and_a_long_one_is_packed() -> Result<()> {
    let bench = Bench::new(1, 2)?;
    for (rows, packing) in [(100, 0), (1000, 1)] {
        let (from, to) =
            (bench.on_tile(Type::Float, &[rows, 5], 0)?, bench.on_tile(Type::Float, &[rows], 1)?);
        assert_eq!(outline(round_of(&bench, &from.index_along(2, 1)?, &to)?), (packing, 1, 0, rows as u64));
    }
    Ok(())
}

#[test]
fn a_value_that_a_tile_needs_many_times_reaches_it_once() -> Result<()> {
    let bench = Bench::new(1, 2)?;
    let (from, to) = (bench.on_tile(Type::Float, &[3], 0)?, bench.on_tile(Type::Float, &[50, 3], 1)?);
    assert_eq!(outline(round_of(&bench, &from.broadcast_to(&[50, 3])?, &to)?), (0, 1, 1, 3));
    Ok(())
}
