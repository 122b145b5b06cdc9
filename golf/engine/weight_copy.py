"""A copy of one rank's shards of the trained weights, in host memory. Under LoRA those are the adapter alone."""

import torch
from torch.distributed.tensor import DTensor


class WeightCopy:
    def __init__(self, model: torch.nn.Module):
        self._model = model
        self.weights = [shard.to("cpu", copy=True) for shard in self.shards()]

    def pull_back(self, share: float) -> None:
        """Leaves the model that share of its way from the copy. At 0 it is the copy, even if it holds NaN."""
        for shard, weight in zip(self.shards(), self.weights, strict=True):
            if share:
                shard.lerp_(weight.to(shard), 1 - share)
            else:
                shard.copy_(weight)

    def shards(self) -> list[torch.Tensor]:
        """Returns the model's own. They are looked up each time, since offloading replaces them."""
        trained = (weight.detach() for weight in self._model.parameters() if weight.requires_grad)
        return [weight.to_local() if isinstance(weight, DTensor) else weight for weight in trained]
