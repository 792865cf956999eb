"""Oort (Lai et al., OSDI 2021) favours clients with a high loss, unless they are slower than a preferred duration.

It uses a client's mean training loss, where the paper has the root mean square. It differs from the authors' code in
four more ways:

- It divides utilities by the largest, where they scale from the least to the largest.
- It accepts slower clients when utility falls, as the paper says, where they do so when it is flat.
- It explores untried clients by speed alone, where they also favour those with more data.
- It never bars a client that has been picked often.
"""

import math

import numpy as np

from fltui_core.policies.selection import Selection

PENALTY = 2
CUT_OFF = 0.95
PACER_ROUNDS = 20
PACER_STEP = 5


class Oort(Selection):
    """All that it remembers follows from the history, so it saves no state."""

    def prepare(self) -> None:
        self._eligible = np.array(self.eligible)
        self._utility = np.zeros(self.clients)
        self._last_round = np.zeros(self.clients)  # 0 for a client not tried yet
        self._seconds = np.array([self.cost(client).total_s for client in range(self.clients)])
        self._percentile = 30.0  # The preferred duration is this percentile of all clients' durations.
        self._gains: list[float] = []  # the utility of each round that it has learnt from

    def select(self, server_round: int, candidates: list[int], count: int) -> list[int]:
        if count >= len(candidates):
            return candidates
        for round_ in range(len(self._gains) + 1, server_round):
            self._learn(round_)
        preferred = np.percentile(self._seconds[self._eligible], self._percentile)
        speed = np.minimum(1, preferred / np.maximum(self._seconds, 1e-9)) ** PENALTY + 1e-12
        clients = np.array(candidates)
        tried = clients[self._last_round[clients] > 0]
        untried = clients[self._last_round[clients] == 0]
        exploring = min(len(untried), max(round(count * max(0.2, 0.9 * 0.98**server_round)), count - len(tried)))
        chosen = self._draw(untried, exploring, speed[untried])
        exploiting = count - exploring
        if exploiting:
            utility = np.minimum(self._utility[tried], np.percentile(self._utility[tried], 95))
            overdue = np.sqrt(0.1 * math.log(server_round + 1) / self._last_round[tried])
            score = (utility / max(utility.max(), 1e-12) + overdue) * speed[tried]
            admitted = score >= CUT_OFF * np.sort(score)[-exploiting]
            chosen += self._draw(tried[admitted], exploiting, score[admitted])
        return chosen

    def _learn(self, round_: int) -> None:
        gain = 0.0
        for task in self.history.in_round(round_):
            self._last_round[task.client] = round_
            if task.status == "ok":
                self._utility[task.client] = self.samples[task.client] * (task.train_loss or 0.0)
                self._seconds[task.client] = sum(filter(None, (task.download_s, task.train_s, task.upload_s)))
                gain += self._utility[task.client]
        self._gains.append(gain)
        # When the fast clients' utility is falling, accept slower clients.
        if round_ % PACER_ROUNDS == 0 and round_ > PACER_ROUNDS:
            before = sum(self._gains[-2 * PACER_ROUNDS : -PACER_ROUNDS])
            if before > sum(self._gains[-PACER_ROUNDS:]):
                self._percentile = min(100.0, self._percentile + PACER_STEP)

    def _draw(self, clients: np.ndarray, count: int, weights: np.ndarray) -> list[int]:
        if not count:
            return []
        return list(self.random.choice(clients, count, replace=False, p=weights / weights.sum()))
