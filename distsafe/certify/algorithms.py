"""The loops that `distsafe run` offers for our own searches."""

from pydantic import Field

from distsafe.certify.loop import CertifiedLoop, LoopSettings
from distsafe.certify.printed import PrintedLoop, PrintedSettings
from distsafe.experiment import Algorithm
from distsafe.search.gradient import Gradient
from distsafe.search.hicola import HiCola


class GradientLoopSettings(LoopSettings, Gradient):
    pass


class HiColaLoopSettings(LoopSettings, HiCola):
    episodes: int = Field(300_000, ge=20, le=100_000_000)
    search_share: float = Field(0.5, gt=0, lt=1)


GRADIENT = Algorithm(GradientLoopSettings, CertifiedLoop)
HICOLA = Algorithm(HiColaLoopSettings, CertifiedLoop)
HICOLA_PRINTED = Algorithm(PrintedSettings, PrintedLoop)
