//! What a seed stands for.

use std::ops::RangeInclusive;
use std::time::Duration;

use bailiff_lab::{Dice, millis};
use fastrand::Rng;

/// Every drain has at least this many: a cordon and seven pods.
const STEPS: usize = 8;
/// Mostly short, to land inside the write that set the strike off. All are shorter than a pod takes to
/// stop, so the drain is still running.
const LAGS: [u64; 7] = [0, 0, 5, 10, 20, 50, 100];

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Cut,
    Stall,
    ExpiredWatch,
    LostReply,
    Throttle,
    Kill,
    Restart,
}

impl Trouble {
    /// An odd number of them, so that consecutive seeds try each by both routes.
    pub const ALL: [Self; 7] = [
        Self::Cut,
        Self::Stall,
        Self::ExpiredWatch,
        Self::LostReply,
        Self::Throttle,
        Self::Kill,
        Self::Restart,
    ];
    /// What can come on top of a case's main trouble. Kills have the most moments worth trying.
    const EXTRA: [Self; 7] =
        [Self::Cut, Self::Stall, Self::ExpiredWatch, Self::LostReply, Self::Throttle, Self::Kill, Self::Kill];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Cut => "cuts",
            Self::Stall => "stalls",
            Self::ExpiredWatch => "watch expiries",
            Self::LostReply => "lost replies",
            Self::Throttle => "throttlings",
            Self::Kill => "kills",
            Self::Restart => "server outages",
        }
    }
}

/// One fault, and when it comes.
#[derive(Clone, Copy, Debug)]
pub struct Strike {
    pub trouble: Trouble,
    /// How far the drain has got, which unlike a time means the same on any machine. 0 is its first
    /// request, and 1 its first write.
    pub step: usize,
    pub lag: Duration,
    /// How many requests it spoils at most.
    pub requests: u32,
}

impl Strike {
    fn new(rng: &mut Rng, trouble: Trouble, steps: RangeInclusive<usize>) -> Self {
        Self { trouble, step: rng.usize(steps), lag: millis(rng.pick(&LAGS)), requests: rng.u32(1..=4) }
    }
}

/// One case.
#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub is_direct: bool,
    pub drained_nodes: usize,
    pub web_replicas: u32,
    pub web_max_unavailable: u32,
    pub db_replicas: u32,
    pub start_delay: Duration,
    pub stop_delay: Duration,
    /// The main one is first.
    pub strikes: Vec<Strike>,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let main = Trouble::ALL[(seed % Trouble::ALL.len() as u64) as usize];
        // A watch can expire only if the drain lasts long enough to open another.
        let last_step = if main == Trouble::ExpiredWatch { STEPS / 2 } else { STEPS - 1 };
        let mut strikes = vec![Strike::new(&mut rng, main, 1..=last_step)];
        for _ in 0..rng.usize(0..=2) {
            let extra = rng.pick(&Trouble::EXTRA);
            strikes.push(Strike::new(&mut rng, extra, 0..=STEPS));
        }
        let (web_replicas, web_max_unavailable) = rng.pick(&[(3, 1), (5, 2)]);
        Self {
            seed,
            is_direct: !seed.is_multiple_of(2),
            drained_nodes: rng.pick(&[1, 1, 2]),
            web_replicas,
            web_max_unavailable,
            db_replicas: rng.u32(2..=3),
            start_delay: millis(rng.u64(300..=700)),
            stop_delay: millis(rng.u64(200..=500)),
            strikes,
        }
    }

    pub fn main_trouble(&self) -> Trouble {
        self.strikes[0].trouble
    }

    pub fn restarts_the_server(&self) -> bool {
        self.main_trouble() == Trouble::Restart
    }

    /// Gives all the first one's moment. Otherwise the earliest would win, and no restart would come late.
    pub fn share_a_restart(plans: &mut [Self]) {
        let shared = plans[0].strikes[0];
        for plan in plans {
            plan.strikes[0] = shared;
        }
    }

    /// The direct route marks each pod before it deletes it.
    pub fn writes_per_step(&self) -> usize {
        if self.is_direct { 2 } else { 1 }
    }
}
