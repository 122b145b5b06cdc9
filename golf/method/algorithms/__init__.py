"""The built-in algorithms, a file apiece. A preset in golf/config/method/ names one, and may set its fields."""

from golf.method.algorithm import Algorithm
from golf.method.algorithms.ampo import Ampo
from golf.method.algorithms.critique_grpo import CritiqueGrpo
from golf.method.algorithms.golf import Golf
from golf.method.algorithms.golf_lean import GolfLean
from golf.method.algorithms.golf_plus import GolfPlus
from golf.method.algorithms.grpo import Grpo
from golf.method.algorithms.hindsight import Hindsight
from golf.method.algorithms.luffy import Luffy
from golf.method.algorithms.sdpo import Sdpo
from golf.method.algorithms.supervised import Supervised

ALGORITHMS: dict[str, type[Algorithm]] = {
    "grpo": Grpo,
    "golf": Golf,
    "golf_lean": GolfLean,
    "golf_plus": GolfPlus,
    "sdpo": Sdpo,
    "hindsight": Hindsight,
    "critique_grpo": CritiqueGrpo,
    "luffy": Luffy,
    "ampo": Ampo,
    "sft": Supervised,
}
