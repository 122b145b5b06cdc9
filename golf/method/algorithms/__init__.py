"""The built-in algorithms, a file apiece. A preset in golf/config/method/ names one, and may set its fields."""

from golf.method.algorithms.ampo import Ampo
from golf.method.algorithms.critique_grpo import CritiqueGrpo
from golf.method.algorithms.golf import Golf
from golf.method.algorithms.golf_lean import GolfLean
from golf.method.algorithms.golf_plus import GolfPlus
from golf.method.algorithms.grpo import Grpo
from golf.method.algorithms.luffy import Luffy
from golf.method.algorithms.sdpo import Sdpo
from golf.method.algorithms.supervised import Supervised

__all__ = ["Ampo", "CritiqueGrpo", "Golf", "GolfLean", "GolfPlus", "Grpo", "Luffy", "Sdpo", "Supervised"]
