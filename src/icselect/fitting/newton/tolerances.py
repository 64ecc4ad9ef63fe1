"""Every threshold of the solver."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tolerances:
    """Distances are in units, and curvatures are those of the Hessian scaled to a unit diagonal.

    The *decrement* is twice the gain that Newton's step promises. The *gap* is how far a run lies below its
    lower bound or the leader of its group.
    """

    # What the caller sets.
    scale: float = 1.0  # the number of summands in the objective, which sizes its rounding and curvature
    decrement: float = 1e-10  # a run has converged below this
    last_step: float = 0.0  # at a clear maximum, a step of less decrement is taken without another look
    noise: float = 0.0  # the error of the objective's values beyond rounding: a loss this small is none
    steady_hessian: bool = False  # whether the Hessian that is returned must have stopped changing too

    # The step.
    curvature_noise: float = 1e-14  # a curvature this small is rounding error
    slope_noise: float = 1e-11  # and so is a slope this small along it
    least_pivot: float = 1e-10  # a Cholesky factor with a smaller one gives way to eigenvectors
    convex: float = 1e-6  # a curvature of the wrong sign counts from this size on
    saddle_decrement: float = 1e-6  # with less, a point of wrong curvature is a saddle
    ridge_curvature: float = 0.01  # a flatter direction lies along a ridge, and the others across it
    ridge_gain: float = 0.02  # the share of a step's gain that is worth a step across the ridge alone
    straight_steps: int = 12  # a run that needs more is on a ridge, and its steps then bend as `Ridges` do
    overshoot: float = 1.5  # how far the eigenvectors' steps together may pass the trust radius

    # The trust region.
    first_radius: float = 2.0
    poor_gain: float = 0.5  # the radius grows only if a step gains this share of what it promised
    growth: float = 2.5  # the radius after a good step, over that step's length
    shrinkage: float = 4.0  # what a rejected step is divided by
    jammed_trials: int = 640  # after so many outside the domain, the next counts as any other that loses
    sum_rounding: float = 1e-13  # a relative loss that counts as none
    point_rounding: float = 4e-16  # the relative error of a coordinate
    relaxed_steps: int = 2  # how many steps in a row may lose ground
    relaxed_loss: float = 0.05  # the most that the first of them may lose, for each summand
    relaxed_recovery: float = 8.0  # what each later one must divide the loss by

    # Convergence.
    quiet_decrement: float = 1e-8  # an iteration with less is *quiet*
    quiet_iterations: int = 4  # so many in a row, with no maximum verified, end a run as EDGE or FLAT
    unsteady_iterations: int = 6  # so many with a Hessian that is still changing end it as EDGE
    settled_step: float = 1e-2  # a shorter step is no drift
    settled_growth: float = 0.1  # that length grows by this share for each unit travelled
    clear_curvature: float = 1e-4  # this much verifies a maximum
    faint_curvature: float = 1e-12  # so does this much, if it holds from one iteration to the next
    holding_change: float = 0.2  # which it does within this share
    hessian_change: float = 0.01  # Newton's method squares a relative change, so the next is negligible
    least_decrement: float = 1e-15  # along a step of less, no change of the Hessian can be seen
    recency: float = 0.1  # the weight of each point in a moving average, from which a drift is measured

    # Runs that lag.
    least_gap: float = 1e-7  # a smaller gap is no lag
    tie: float = 1e-6  # a run this near the leader goes on, as it may be the one to verify the maximum
    hopeless_share: float = 0.02  # a decrement below this share of the gap cannot close it
    hopeless_decrement: float = 1e-3  # with less, one such iteration ends a run; otherwise it takes two
    closing_decrement: float = 0.05  # a run may be closing on an asymptote if its decrement is below this,
    closing_share: float = 0.72  # above this share of the gap
    closed_decrement: float = 1e-5  # or next to nothing,
    closing_step: float = 0.1  # and its step is still this long
    missed_height: float = 1e-5  # a maximum so little above the asymptote may be missed

    # Runs that meet: one whose step leads to a peak that another has all but reached need not go there too.
    peak_decrement: float = 0.01  # a run has all but reached a peak below this,
    peak_step: float = 0.05  # with a step this short
    meeting_distance: float = 0.25  # the other's step must end this near, in each coordinate,
    meeting_share: float = 0.2  # and miss the peak's place and height by under this share of its gain

    # Runs below their lower bound, on a bounded likelihood, that join the trail of a higher run.
    trail_distance: float = 0.5  # the step must end this near it, in each coordinate, and in `meeting_share`
    trail_length: int = 24  # iterations
    trail_scale: float = 2000.0  # on fewer summands, steps cost less than looking for a trail

    # The periodic review.
    review_every: int = 16  # iterations
    most_iterations: int = 640  # a multiple of `review_every`, since only a review applies it
    least_progress: float = 2e-5  # a run that gains less between reviews has levelled out
    reviews_to_catch_up: float = 20.0  # a run that would need more to close its gap is BEHIND
    crawl_iterations: int = 48  # from then on, a run that follows another of its group
    following_gap: float = 0.05  # this closely is taken to be on the same ridge, and is stopped
    crawl_scale: float = 500.0  # but only from this scale on, where a run costs enough to matter
    edge_distance: float = 5.0  # a run that levels out farther from its start is at an EDGE, not STALLED
    escape_distance: float = 100.0  # one that is this far out
    escape_progress: float = 1.0  # and still gains this much is UNBOUNDED

    # Spikes.
    spike_curvature: float = 1e8  # unscaled, for each summand: that of a peak 1e-4 units wide
    spike_rise: float = 3.0  # the gain, since the peak was last wider, that shows it to have no top
    resolution: float = 1e-14  # no real peak is narrower than this share of its coordinate
    least_width: float = 1e-10  # plus this many units

    def roughly(self, decrement: float, most_iterations: int) -> "Tolerances":
        """These, for runs that may end unverified once so little is left to gain."""
        return replace(
            self,
            quiet_decrement=decrement,
            quiet_iterations=1,
            most_iterations=most_iterations,
            least_progress=max(decrement, self.least_progress),
            review_every=self.review_every // 2,
            reviews_to_catch_up=2 * self.reviews_to_catch_up,
            steady_hessian=False,
            jammed_trials=12,
        )
