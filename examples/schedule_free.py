"""An optimizer: attnlab train plugins=schedule_free.py optimizer.name=schedule_free optimizer.schedule=constant"""

import torch

import attnlab


@attnlab.register("optimizer.name", "schedule_free", embedding_rate=3.0)
class ScheduleFree(torch.optim.Optimizer):  # Defazio et al. 2024, "The Road Less Scheduled", algorithm 1
    def __init__(self, groups, config):
        super().__init__(groups, {"lr": config.lr})
        self.config = config

    def step(self, closure=None):
        for group in self.param_groups:
            for name, y in [(n, y) for n, y in zip(group["param_names"], group["params"]) if y.grad is not None]:
                state = self.state[y] or {"t": 1, "total": 0, "v": 0 * y.data, "z": y.data.clone(), "x": y.data.clone()}
                rate = group["lr"] * (self.config.embedding_rate if "embedding" in name else 1)
                v = state["v"].lerp_(y.grad.square(), 1 - self.config.beta2) / (1 - self.config.beta2 ** state["t"])
                state["z"] -= rate * (y.grad / (v.sqrt() + self.config.eps) + group["weight_decay"] * y.data)
                state["x"].lerp_(state["z"], rate**2 / (state["total"] + rate**2))
                self.state[y] = state | {"t": state["t"] + 1, "total": state["total"] + rate**2}
        self.train()

    def train(self, mode=True):  # gradients are taken at y, between z and its average x
        for y, state in self.state.items():
            y.data.copy_(state["z"].lerp(state["x"], self.config.beta1 if mode else 1.0))

    def eval(self):  # x is scored and saved
        self.train(False)
