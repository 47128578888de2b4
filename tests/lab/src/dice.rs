//! The choices that a seed stands for.

/// What seeded scenarios ask of their generator.
pub trait Dice {
    /// One of the choices. Repeating one makes it likelier.
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;

    /// True once in this many times.
    fn one_in(&mut self, times: u32) -> bool;
}

impl Dice for fastrand::Rng {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.choice(choices).expect("there is something to choose").clone()
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.u32(..times) == 0
    }
}
