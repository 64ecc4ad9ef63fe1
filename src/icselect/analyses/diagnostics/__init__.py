"""Each fit beside the data, in pictures: frequencies, tails and residuals."""

from icselect.analyses.analysis import Analysis, Topic, plot_of_fit

ANALYSIS = Analysis(
    Topic.FIT,
    plots=(
        plot_of_fit("rootogram", f"{__name__}.plot_frequencies:rootogram"),
        plot_of_fit("density", f"{__name__}.plot_frequencies:density"),
        plot_of_fit("cdf", f"{__name__}.plot_frequencies:cdf"),
        plot_of_fit("survival", f"{__name__}.plot_tails:survival", takes_name=True),
        plot_of_fit("mean_excess", f"{__name__}.plot_tails:mean_excess"),
        plot_of_fit("return_levels", f"{__name__}.plot_return_levels:return_levels"),
        plot_of_fit("calibration", f"{__name__}.plot_calibration:calibration"),
        plot_of_fit("qq", f"{__name__}.plot_residuals:qq"),
        plot_of_fit("residuals", f"{__name__}.plot_residuals:residuals", takes_name=True),
    ),
)
