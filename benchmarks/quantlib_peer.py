"""QuantLib's Longstaff-Schwartz engines, with 50,000 training samples and 50,000 antithetic pairs by default."""

import QuantLib as ql

TODAY = ql.Date(1, 1, 2025)
DAYS = ql.Actual365Fixed()


def process(spot, rate, dividend_yield, volatility):
    ql.Settings.instance().evaluationDate = TODAY
    return ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, dividend_yield, DAYS)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, rate, DAYS)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), volatility, DAYS)),
    )


def put(seed, samples=50_000):
    """The S=36 put with 50 dates and a cubic basis: (price, standard error)."""
    market = process(36.0, 0.06, 0.0, 0.2)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, 40.0), ql.AmericanExercise(TODAY, TODAY + 365))
    option.setPricingEngine(
        ql.MCAmericanEngine(
            market,
            "pseudorandom",
            timeSteps=50,
            antitheticVariate=True,
            requiredSamples=samples,
            seed=seed + 1,
            polynomOrder=3,
            nCalibrationSamples=samples,
            seedCalibration=seed + 1001,
        )
    )
    return option.NPV(), option.errorEstimate()


def max_call(seed, samples=50_000):
    """The 5-asset max-call with 9 dates and a quadratic basis: (price, standard error)."""
    independent = [[float(i == j) for j in range(5)] for i in range(5)]
    market = ql.StochasticProcessArray([process(100.0, 0.05, 0.1, 0.2) for _ in range(5)], independent)
    payoff = ql.MaxBasketPayoff(ql.PlainVanillaPayoff(ql.Option.Call, 100.0))
    option = ql.BasketOption(payoff, ql.AmericanExercise(TODAY, TODAY + 3 * 365))
    option.setPricingEngine(
        ql.MCAmericanBasketEngine(
            market,
            "pseudorandom",
            timeSteps=9,
            antitheticVariate=True,
            requiredSamples=samples,
            seed=seed + 1,
            nCalibrationSamples=samples,
            polynomOrder=2,
        )
    )
    return option.NPV(), option.errorEstimate()
