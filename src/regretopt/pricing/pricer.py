"""The price of an option in a model."""

from concurrent.futures import Executor
from dataclasses import replace

from regretopt.core.parallel import single_blas_thread
from regretopt.pricing import checks
from regretopt.pricing.fitting import Progress, Settings, Sources, fit, silent
from regretopt.pricing.kernels.device import get_device
from regretopt.pricing.lower import follower_in, lower_bound
from regretopt.pricing.method import Method
from regretopt.pricing.models.custom import Model
from regretopt.pricing.option import Option
from regretopt.pricing.result import PriceResult


def price(
    option: Option,
    model: Model,
    tolerance: float = 1e-3,
    seed: int = 0,
    upper_bound: bool = False,
    greeks: bool = False,
    *,
    sources: Sources = (),
    training_paths: int | None = None,
    source_paths: int | None = None,
    max_paths: int = 2**28,
    method: Method | None = None,
    device: str = "cpu",
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> PriceResult:
    settings = Settings(
        tolerance,
        seed,
        method or Method(),
        training_paths,
        source_paths,
        get_device(device),
        executor,
        progress or silent,
    )
    with single_blas_thread():
        policy = fit(option, model, sources, settings, 200)
        return lower_bound(follower_in(model, policy, settings), settings, max_paths)
