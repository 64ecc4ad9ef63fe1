"""A built-in family's name as a sentence has it."""

_WORDS = {
    **{word: word.title() for word in ("poisson", "weibull", "pareto", "burr", "gaussian", "gompertz")},
    **{word: word.title() for word in ("delaporte", "gumbel", "tweedie")},
    "negbin": "negative binomial",
    "negbin1": "negative binomial (NB1)",
    "cloglog": "complementary log-log",
    "loglogistic": "log-logistic",
    "gpd": "generalized Pareto (GPD)",
    "gev": "generalized extreme value",
}
_PHRASES = {
    "zero inflated": "zero-inflated",
    "com Poisson": "Conway–Maxwell–Poisson",
    "Poisson inverse": "Poisson–inverse",
    "student t": "Student's t",
    "beta binomial": "beta-binomial",
    "logit normal": "logit-normal",
    "single Pareto": "single-parameter Pareto",
    "mixed exponential 2": "two-component exponential mixture",
    "mixed lognormal 2": "two-component lognormal mixture",
    "lognormal Pareto": "lognormal–Pareto",
    "multinomial": "multinomial logit",
}


def in_prose(family: str) -> str:
    """Any fixed values stay as they are."""
    name, bracket, fixed = family.partition("(")
    text = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    for plain, written in _PHRASES.items():
        text = text.replace(plain, written)
    return f"{text} {bracket}{fixed}".rstrip()
