"""From observations and a family to a verified maximum of the likelihood.

Other packages import from here only. docs/architecture.md follows one fit through the package.
"""

from icselect.fitting.estimates.batch import Estimates
from icselect.fitting.estimates.estimate import Errors, Estimate
from icselect.fitting.estimates.inference import Z_95, Coefficient, critical_value, invert, whitening
from icselect.fitting.estimates.point import Point
from icselect.fitting.fits import by_scale, fit, fit_batch, fit_likelihood
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood, of_samples, subsample_size
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.partitioned import (
    PartitionedLikelihood,
    Weighing,
    likelihood_of,
    weighted_batches,
)
from icselect.fitting.likelihood.pointwise import pointwise, row_jets, score_products, scores
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.likelihood.setting import setting_of
from icselect.fitting.likelihood.sums import SumsRequest
from icselect.fitting.marginal.covariances import VarianceComponent
from icselect.fitting.marginal.estimate import MixedEstimate
from icselect.fitting.marginal.fits import fit_mixed
from icselect.fitting.marginal.held_out import row_by_row
from icselect.fitting.marginal.refits import MixedEstimates
from icselect.fitting.multistart.graph import Graph, Node
from icselect.fitting.multistart.multimodality import may_be_multimodal
from icselect.fitting.multistart.result import MultistartResult
from icselect.fitting.newton.runs import End
from icselect.fitting.refits import refit, refit_likelihood
from icselect.fitting.stacked_fits import MOST_STACKED_ROWS, fit_each
from icselect.fitting.traces import TracePoint, curved_traces

__all__ = [
    "MOST_STACKED_ROWS",
    "Z_95",
    "Coefficient",
    "End",
    "Errors",
    "Estimate",
    "Estimates",
    "Graph",
    "InMemoryLikelihood",
    "Layout",
    "Likelihood",
    "MixedEstimate",
    "MixedEstimates",
    "MultistartResult",
    "Node",
    "PartitionedLikelihood",
    "Point",
    "SumsRequest",
    "TracePoint",
    "VarianceComponent",
    "Weighing",
    "by_scale",
    "critical_value",
    "curved_traces",
    "fit",
    "fit_batch",
    "fit_each",
    "fit_likelihood",
    "fit_mixed",
    "invert",
    "likelihood_of",
    "may_be_multimodal",
    "of_samples",
    "pointwise",
    "refit",
    "refit_likelihood",
    "row_by_row",
    "row_jets",
    "score_products",
    "scores",
    "setting_of",
    "subsample_size",
    "weighted_batches",
    "whitening",
]
